/* Each benchmark over several runs. A history is its rows, the oldest first. */

/* Of the last time over the one before it; NaN if either is missing. */
function lastChange(history) {
    const [before, last] = history.slice(-2);
    return before.ok && last.ok ? last.time_us / before.time_us - 1 : NaN;
}

/* What has just failed comes before any change of time. */
function urgency(history) {
    const [before, last] = history.slice(-2);
    return before.ok && !last.ok ? Number.MAX_VALUE : Math.abs(lastChange(history)) || 0;
}

/* At least 5% either way, so that noise looks flat. */
function timeAxis(timed) {
    const last = timed.at(-1)?.time_us;
    return {
        title: 'time',
        include: [0.95 * last, 1.05 * last],
        show: time => timeText(time, brief),
    };
}

function traceOfTimes(timed) {
    return {style: styleOf(timed.at(-1)), path: timed.map(row => [row.run.number, row.time_us])};
}

function sparkline(history, runs) {
    const timed = history.filter(row => row.ok), last = timed.at(-1);
    if (!last)
        return null;
    const x = makeAxis({}, [1, runs.length], 0, 84, 1);
    const y = makeAxis(timeAxis(timed), timed.map(row => row.time_us), 25, 3, 1);
    return svg('svg', {class: 'spark', 'aria-hidden': true}, [
        drawTrace(traceOfTimes(timed), x, y),
        mark(last, x.at(last.run.number), y.at(last.time_us), 3),
    ]);
}

function plotHistory(history, runs) {
    const timed = history.filter(row => row.ok);
    const numbers = runs.map(run => run.number);
    const gaps = history.filter(row => !row.ok).map(row => `run ${row.run.number}: ${row.status}`);
    fill(byId('history-name'), history[0].name, badgesOfAny(timed), ' ', span('bad', joined(gaps)));
    const point = row =>
        ({row, x: row.run.number, y: row.time_us, low: row.time_low_us, high: row.time_high_us});
    plot(byId('history-chart'), {
        x: {title: 'run', ticks: numbers, include: numbers, show: String},
        y: timeAxis(timed),
        points: timed.map(point),
        traces: () => [traceOfTimes(timed)],
        excuse: 'No run has a time for this benchmark.',
    });
}

function newVersions({versions}, before) {
    const changed =
        Object.keys(versions).filter(name => before && versions[name] !== before.versions[name]);
    return joined(changed.map(name => `${name} ${versions[name] ?? 'absent'}`));
}

function runList(runs) {
    const headings =
        ['run', 'results', 'started', 'new versions'].map(name => html('th', {}, name));
    const line = run => html('tr', {}, [
        html('td', {}, String(run.number)),
        html('td', {}, run.label),
        html('td', {}, startText(run)),
        html('td', {class: 'wide'}, newVersions(run, runs[run.number - 2])),
    ]);
    return list(headings, [...runs].reverse(), line, 6);
}

/* Returns a function that draws the chart again. */
function showHistory({histories, runs, placeOf}) {
    if (histories.length === 0)
        return () => {};
    byId('history').hidden = byId('history-link').hidden = false;
    histories.sort((a, b) => urgency(b) - urgency(a));
    const nameOf = ([row]) => joined([row.name, placeOf(row)]);
    let chosen = histories[0];

    function choose(history, clicked) {
        for (const node of byId('benchmarks').querySelectorAll('.entry'))
            node.setAttribute('aria-current', node === clicked);
        chosen = history;
        plotHistory(chosen, runs);
        byId('history-chart').scrollIntoView({block: 'nearest'});
    }

    function entry(history) {
        const last =
            span('end', timeTag(history.at(-1)), span('', changeText(lastChange(history))));
        const line = span('line', span('name', nameOf(history)), sparkline(history, runs), last);
        const node = button('entry', () => choose(history, node), line);
        node.setAttribute('aria-current', history === chosen);
        return node;
    }

    function listBenchmarks() {
        const matches = matcher(byId('history-filter').value);
        const found = histories.filter(history => matches(nameOf(history)));
        const entries = html('div', {});
        const none = found.length === 0 && nothing('No benchmark matches.');
        fill(byId('benchmarks'), entries, reveal(entries, found, entry, 9), none);
    }

    byId('history-filter').oninput = listBenchmarks;
    listBenchmarks();
    fill(byId('runs'), runList(runs));
    return () => plotHistory(chosen, runs);
}
