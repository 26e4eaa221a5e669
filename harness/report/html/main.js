/* Puts the page together once its data is there. */

function followTheme() {
    const system = matchMedia('(prefers-color-scheme: dark)');
    const follow = () => document.documentElement.classList.toggle('dark', system.matches);
    system.addEventListener('change', follow);
    follow();
}

function titleOf(runs) {
    const names = [...new Set(runs.map(run => run.name ?? run.label))];
    if (names.length <= 4)
        return names.join(', ');
    return `${names.slice(0, 3).join(', ')} and ${names.length - 3} more`;
}

function showHeading({runs, latest, histories, conditions}) {
    const summary = joined([
        conditions,
        counted(latest.length, 'candidate'),
        runs.length > 1 &&
            `${histories.length > 0 ? 'the latest of each in ' : ''}${runs.length} runs`,
        startText(runs.at(-1)),
    ]);
    document.title = `${titleOf(runs)} · steptune`;
    fill(byId('title'), titleOf(runs));
    fill(byId('summary'), summary);
}

function showFooter({runs, version}) {
    const {label, versions} = runs.at(-1);
    const known = Object.entries(versions).filter(pair => pair[1]).map(pair => pair.join(' '));
    const measured = known.length > 0 && ` ${label} was measured with ${known.join(', ')}.`;
    fill(byId('footer'), `Written by steptune ${version}.`, measured);
}

function showNotices({latest, runs}, showKind) {
    const notice = (style, word, ...rest) =>
        html('p', {class: 'quiet'}, span(`badge ${style}`, word), ' ', rest);
    function ofRows(style, kind, test, meaning) {
        const count = latest.filter(test).length;
        const link = button('', () => showKind(kind), counted(count, 'row'));
        return count > 0 && notice(style, kind, link, ` ${meaning}`);
    }
    const incomplete = runs.filter(run => run.incomplete).map(run => run.label).join(', ');
    const emulated = 'ran on units of another type: such a time says nothing of native speed.';
    fill(byId('notices'), [
        incomplete && notice('bad', 'incomplete', `Unfinished or cut off: ${incomplete}.`),
        ofRows('bad', 'failed', row => row.bad, 'gave a wrong result or none.'),
        ofRows('emulated', 'emulated', row => row.emulated, emulated),
        ofRows('bad', 'unverified', row => row.unverified, 'ran unchecked, and may be wrong.'),
    ]);
}

function main() {
    const report = unpack(JSON.parse(byId('data').textContent));
    byId('theme').onclick = () => document.documentElement.classList.toggle('dark');
    showHeading(report);
    showFooter(report);
    showNotices(report, showTable(report));
    showAnswer(report, ofCase => {
        charts.choose(ofCase);
        byId('charts').focus({preventScroll: true});
        byId('charts').scrollIntoView();
    });
    const redrawHistory = showHistory(report);
    const charts = showCharts(report);
    redrawHistory();

    let width = innerWidth;
    addEventListener('resize', () => {
        if (width === innerWidth)
            return;
        width = innerWidth;
        charts.redraw();
        redrawHistory();
    });
}

followTheme();
addEventListener('DOMContentLoaded', main);
