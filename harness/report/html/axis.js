/* An axis: a range that holds the values, round ticks, and the way from values to pixels. */

function linearTicks(least, most, room) {
    const rough = (most - least) / room;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
    const first = Math.ceil(least / step);
    return Array.from({length: Math.floor(most / step) - first + 1}, (_, i) => (first + i) * step);
}

function logarithmicTicks(least, most, room, base) {
    const [first, last] = [least, most].map(value => Math.floor(Math.log(value) / Math.log(base)));
    const powers = Array.from({length: last - first + 2}, (_, i) => base ** (first + i));
    const isWithin = tick => tick >= least && tick <= most && (base === 10 || tick >= 1);
    const within = factors =>
        powers.flatMap(power => factors.map(by => by * power)).filter(isWithin);
    const fine = within(base === 10 ? [1, 2, 5] : [1]);
    if (fine.length < (base === 10 ? 3 : 2))
        return linearTicks(least, most, room / 1.5);
    return thinned(fine.length <= room || within([1]).length < 2 ? fine : within([1]), room);
}

function thinned(ticks, room) {
    return ticks.filter((_, i) => i % Math.ceil(ticks.length / room) === 0);
}

/* `wish` may have the `base` of a logarithmic axis, values to `include`, and its own `ticks`. There
 * is `room` for that many ticks between the pixels `start` and `end`. */
function makeAxis(wish, values, start, end, room) {
    const [forth, back] = wish.base ? [Math.log, Math.exp] : [Number, Number];
    const [least, most] = extent([...values, ...wish.include ?? []].map(forth));
    const slightest = wish.base ? Math.max(1 - (most - least), 0) / 2 : 1e-3 * Math.abs(most) || 1;
    const margin = Math.max(0.07 * (most - least), slightest);
    const low = least === 0 && !wish.base && !wish.ticks ? 0 : least - margin;
    const high = most + margin;
    const ticksOf = wish.base ? logarithmicTicks : linearTicks;
    const ticks = wish.ticks ?? ticksOf(back(low), back(high), room, wish.base);
    return {
        least: back(low),
        most: back(high),
        ticks: wish.ticks ? thinned(ticks, room) : ticks,
        at: value => start + (end - start) * (forth(value) - low) / (high - low),
    };
}
