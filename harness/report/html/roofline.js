/* The cases of a block under their device's peaks. */

function arithmeticRoofline(chosen, precisions) {
    const {timed, peaks} = chosen.block;
    const slope = peaks.gbps / 1000;
    const used = new Set(timed.map(row => row.emulated ? 0 : row.hue));
    const hues = [...used].filter(hue => peaks.tflops[hue] > 0 && slope > 0);
    const heights = hues.map(hue => peaks.tflops[hue]);
    const onSlope = tflops => [tflops / slope, tflops];
    const rise = (x, y) => ({
        style: '',
        path: [Math.max(x.least * slope, y.least), Math.max(...heights)].map(onSlope),
    });
    const roof = (x, hue) => ({
        style: styleOf({hue}),
        path: [[x.most, peaks.tflops[hue]], onSlope(peaks.tflops[hue])],
        label: `${precisions[hue]} peak ${digits(peaks.tflops[hue], 3)}`,
    });
    const aroundRidges = heights.flatMap(peak => [peak / slope / 3, 2 * peak / slope]);
    const aroundRoofs = heights.flatMap(peak => [peak / 3, 1.1 * peak]);
    return {
        x: {title: 'FLOP a byte', base: 10, include: aroundRidges, show: prefixed},
        y: {title: 'TFLOP/s', base: 10, include: aroundRoofs, show: brief},
        points: timed.map(row => pointOf(row, chosen, 1000 * row.tflops / row.gbps, row.tflops)),
        traces: (x, y) => hues.length > 0 ? [rise(x, y), ...hues.map(hue => roof(x, hue))] : [],
    };
}

function memoryRoofline(chosen) {
    const {timed, peaks: {gbps}} = chosen.block;
    const work = workOf(chosen.block);
    const roof = x => ({
        style: '',
        path: [[x.least, gbps], [x.most, gbps]],
        label: `memory peak ${digits(gbps, 3)}`,
    });
    return {
        x: work,
        y: {title: 'GB/s', include: [0, gbps], show: brief},
        points: timed.map(row => pointOf(row, chosen, work.of(row), row.gbps)),
        traces: x => gbps > 0 ? [roof(x)] : [],
    };
}

function rooflineNote({counts_arithmetic: counts, timed, peaks}) {
    if (!(peaks.gbps > 0))
        return 'There is no roof: the peaks of this device are not known.';
    if (!counts)
        return 'This op counts no arithmetic, so its roof is the memory’s bandwidth.';
    const emulated = timed.some(row => row.emulated) ? ' Emulated rows have bf16’s roof.' : '';
    return `Every case. The slope is ${digits(peaks.gbps, 3)} GB/s.${emulated}`;
}

function showRoofline(chosen, precisions) {
    const {block} = chosen;
    const draw = block.counts_arithmetic ? arithmeticRoofline : memoryRoofline;
    fill(byId('roofline-note'), rooflineNote(block));
    plot(byId('roofline'), {...draw(chosen, precisions), excuse: NO_THROUGHPUT});
}
