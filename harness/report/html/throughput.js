/* Throughput against size, for the cases of a block. */

const NO_THROUGHPUT = 'No row of this op has a throughput.';

/* The fastest of each case and precision stand out, and those of the chosen case are ringed. */
function pointOf(row, chosen, x, y) {
    const isBest = row === row.case.shown[row.hue];
    return {row, x, y, faint: !isBest, ringed: isBest && row.case === chosen};
}

/* The size that every op has: its arithmetic, or else its bytes. */
function workOf({counts_arithmetic: counts}) {
    return {
        title: counts ? 'FLOP' : 'bytes moved',
        base: 10,
        show: prefixed,
        of: row => row.time_us * (counts ? 1e6 * row.tflops : 1e3 * row.gbps),
    };
}

/* Runs of cases that differ in nothing but that key. */
function seriesAlong(block, key) {
    const others = ({keys}) => JSON.stringify([...keys].filter(([name]) => name !== key));
    return [...groupBy(block.cases, others).values()].filter(cases => cases.length > 1);
}

/* What the horizontal axis can be. First comes the key that was swept furthest, or the work if no
 * key makes a curve. */
function sizesOf(block) {
    const isSize = key => block.cases.every(each => Number(each.keys.get(key)) > 0);
    const sizeOf = key => ({
        title: key,
        base: 2,
        show: brief,
        of: row => Number(row.case.keys.get(key)),
        series: seriesAlong(block, key),
    });
    const work = {...workOf(block), series: []};
    const sizes = [...block.keys.filter(isSize).map(sizeOf), work];
    const reach = size => size.series.reduce((most, cases) => Math.max(most, cases.length), 0);
    const furthest = highest(sizes, reach);
    const [least, most] = extent(block.timed.map(work.of));
    const isWorkBetter = reach(furthest) <= 2 && most > 1.1 * least;
    return new Set([isWorkBetter ? work : furthest, ...sizes]);
}

function tracesAlong(size, chosen) {
    const MOST_SERIES = 12;
    const {column} = chosen.block.rate;
    const drawn =
        size.series.filter(cases => size.series.length <= MOST_SERIES || cases.includes(chosen));
    return drawn.flatMap(cases => {
        const best = cases.flatMap(each => each.shown).filter(row => row?.ok && row[column] > 0);
        const trace = ([style, rows]) => ({
            style: cases.includes(chosen) ? style : `${style} faint`,
            path: rows.map(row => [size.of(row), row[column]]).sort(([a], [b]) => a - b),
        });
        return Array.from(groupBy(best, styleOf), trace);
    });
}

function showThroughput(chosen, size) {
    const {timed, rate} = chosen.block;
    plot(byId('throughput'), {
        x: size,
        y: {title: rate.unit, include: [0], show: brief},
        points: timed.map(row => pointOf(row, chosen, size.of(row), row[rate.column])),
        traces: () => tracesAlong(size, chosen),
        excuse: NO_THROUGHPUT,
    });
}
