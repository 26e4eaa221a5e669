/* Training steps: every row's figures side by side, and where its time goes by op. */

const isStep = row => row.tokens_per_s > 0;

/* The time by op in the form of launches: [no part, op, microseconds]. */
const opLaunches = row =>
    Array.from(pairsOf(row.time_by_op), ([op, time]) => ['', op, Number(time) || 0]);
const byOp = {
    title: 'op',
    launchesOf: opLaunches,
    nameOf: ([, op]) => op
};

const tokensText = row => isStep(row) ? `${digits(row.tokens_per_s, 4)} tokens/s` : '';
const lossText = loss => Number.isNaN(loss) ? '' : loss.toFixed(4);

function stepLine(row, stack) {
    const misfits = row.status === 'out_of_memory';
    const name = span('line', precisionTag(row), span('quiet', candidateText(row)));
    const figures = [
        misfits ? 'does not fit' : timeTag(row),
        ratioText(row.speedup_vs_bf16),
        digits(row.tokens_per_s, 4),
        percentText(row.mfu),
        bytesText(row.peak_bytes),
        lossText(row.loss),
        percentText(row.error),
    ];
    return html('tr', {}, [
        html('td', {class: 'wide'}, button('', () => showDetail(row), name)),
        figures.map(figure => html('td', {class: 'number'}, figure)),
        html(
            'td', {class: 'by-op'}, row.ok ? stack(row) : span('quiet', row.message.slice(0, 200))),
    ]);
}

/* All of a block's bars have one scale, and an op has one colour. */
function stepTable(block, chart) {
    const {legend, stack} = stacksOf(block.timed, byOp);
    const rows = block.cases.flatMap(each => each.keys.size > 0 ? [each, ...each.rows] : each.rows);
    const caseLine = ofCase =>
        html('tr', {}, html('th', {scope: 'rowgroup', colspan: 9}, caseEntry(ofCase, chart)));
    const headings = [
        html('th', {}, 'candidate'),
        ['time', 'vs bf16', 'tokens/s', 'MFU', 'memory', 'loss', 'error'].map(
            name => html('th', {class: 'number'}, name)),
        html('th', {}, 'time by op'),
    ];
    const line = item => item.rows ? caseLine(item) : stepLine(item, stack);
    return html('div', {class: 'steps'}, legend, list(headings, rows, line, 24));
}

function opList(row) {
    const launches = opLaunches(row), longest = extent(launches.map(launch => launch[2]))[1];
    const line = ([, op, time]) =>
        html('tr', {}, html('td', {class: 'wide'}, op), shareCells(row, time, longest));
    return list([html('th', {}, 'op'), shareHeadings()], launches, line, 12);
}
