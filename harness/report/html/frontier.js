/* Speed against error, for one case. */

/* The rows that no other beats in both time and error, the most exact first. Errors that read
 * the same count as equal. */
function frontierOf(rows) {
    const error = row => Number(row.error.toPrecision(3));
    const frontier = [];
    for (const row of [...rows].sort((a, b) => error(a) - error(b) || a.time_us - b.time_us))
        if (frontier.length === 0 || row.time_us < frontier.at(-1).time_us)
            frontier.push(row);
    return frontier;
}

function showFrontier(ofCase) {
    const rows = fastestFirst(ofCase.rows.filter(row => row.ok && row.error >= 0));
    const frontier = frontierOf(rows);
    const named = new Set([...frontier, ...ofCase.shown]);
    const hasSpeedups = rows.every(row => row.speedup_vs_bf16 > 0);
    const speed = row => hasSpeedups ? row.speedup_vs_bf16 : ofCase.fastest.time_us / row.time_us;
    const label = row =>
        joined([row.precision, row.emulated && '(emulated)', candidateText(row)], ' ');
    const point = row => ({
        row,
        x: row.error,
        y: speed(row),
        faint: !named.has(row),
        label: named.has(row) && label(row),
    });
    const step = (row, i) => [frontier[i - 1] ?? row, row].map(level => [row.error, speed(level)]);
    const staircase = x => [...frontier.flatMap(step), [x.most, speed(frontier.at(-1))]];

    plot(byId('frontier'), {
        x: {
            title: `error against ${rows.some(isStep) ? 'the bf16 step' : 'the exact result'}`,
            base: rows.every(row => row.error > 0) && 10,
            show: part => `${brief(100 * part)}%`,
        },
        y: {
            title: `speed over the fastest ${hasSpeedups ? 'bf16' : 'candidate'}`,
            include: [0, 1.05 * extent(rows.map(speed))[1]],
            show: ratio => `${brief(ratio)}×`,
        },
        points: rows.map(point),
        traces: x => [{style: 'frontier', path: staircase(x)}],
        excuse: 'No candidate of this case has both a time and an error.',
    });
}
