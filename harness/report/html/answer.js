/* What the page opens on: the fastest candidate of each case and precision. */

/* The CPU's times say nothing of a GPU's, so they get no rate and no ranking. */
const isOnGpu = row => row.device !== 'cpu';

/* What a precision comes to over all the cases of a block. */
function precisionHeading(block, hue) {
    const shown = block.cases.map(each => each.shown[hue]).filter(Boolean);
    if (shown.length === 0)
        return html('td', {});
    const timed = shown.filter(row => row.ok);
    const range = (column, show) => rangeText(timed.map(row => row[column]), show);
    const speedups = hue > 0 && range('speedup_vs_bf16', ratioText);
    const rates = isOnGpu(shown[0]) && range(block.rate.column, value => digits(value, 3));
    const [figure, unit] = [
        [speedups, 'bf16’s speed'],
        [rates, block.rate.unit],
        [range('time_us', timeText) || 'no time', ''],
    ].find(([text]) => text);
    const errors = range('error', percentText);
    const tag = precisionTag({...shown[0], emulated: timed.some(row => row.emulated)});
    return html('th', {scope: 'col'}, [
        html('div', {}, tag, badgesOfAny(timed)),
        html('div', {}, span('headline', figure), ' ', html('small', {}, unit)),
        span('quiet', errors && `error ${errors}`),
    ]);
}

function answerCell(row, ofCase) {
    const open = (...children) => html('td', {}, button('entry', () => showDetail(row), children));
    if (!row)
        return html('td', {});
    if (!row.ok)
        return open(
            span('line', precisionTag(row), timeTag(row)),
            span('quiet', row.message.slice(0, 100)));

    const times = ofCase.shown.filter(each => each?.ok).map(each => each.time_us);
    const {column, unit} = ofCase.block.rate;
    const rate = isOnGpu(row) && row[column] > 0 && `${digits(row[column], 3)} ${unit}`;
    const figures = joined([rate, errorText(row)]);
    const speedup = row.hue > 0 && ratioText(row.speedup_vs_bf16);
    const crown = isOnGpu(row) && times.length > 1 && row === ofCase.fastest &&
        span('badge fastest', 'fastest');
    return open([
        span('line', precisionTag(row), timeTag(row), speedup, crown),
        bar(styleOf(row), row.time_us / Math.max(...times)),
        span('line quiet', span('', candidateText(row)), span('time', figures)),
    ]);
}

function caseEntry(ofCase, chart) {
    const keys = Array.from(
        ofCase.keys, ([key, value]) => [span('pair', span('quiet', `${key} `), value), ' ']);
    const name = button('entry', () => chart(ofCase), keys.length > 0 ? keys : caseText(ofCase));
    name.title = 'Show this case in the charts';
    return name;
}

function answerLine(ofCase, hues, chart) {
    return html(
        'tr', {}, html('th', {scope: 'row'}, caseEntry(ofCase, chart)),
        hues.map(hue => answerCell(ofCase.shown[hue], ofCase)));
}

function answerCard(report, block, hues, chart) {
    const {first, shared, cases} = block;
    const about = joined([shared, report.placeOf(first)]);
    const title = html('h2', {}, `${first.op} ${first.pass} `, span('quiet', about));
    if (block.is_training_step)
        return html('article', {class: 'card'}, title, stepTable(block, chart));
    const corner = html('th', {scope: 'col'}, span('quiet', 'The best of each case'));
    const head = html('tr', {}, corner, hues.map(hue => precisionHeading(block, hue)));
    const body = html('tbody', {});
    const table = html('table', {class: 'answers'}, html('thead', {}, head), body);
    const more = reveal(body, cases, each => answerLine(each, hues, chart), 8);
    return html('article', {class: 'card'}, title, table, more);
}

/* All cards have the same columns. `chart` is called with the case that the reader picks. */
function showAnswer(report, chart) {
    const hues = [...new Set(report.latest.map(row => row.hue))].sort();
    const cards = html('div', {});
    const card = block => answerCard(report, block, hues, chart);
    fill(byId('answer'), cards, reveal(cards, report.blocks, card, 6));
}
