/* Where each candidate's time goes. A row's `launches` are [part, kernel, microseconds]. */

/* Gives a function from a part's path to its steps, in which the copies of a layer are one:
 * layer3.mlp.fc1 is layer*, mlp and fc1. A number counts copies if it starts from 0 or takes more
 * than two values. */
function pathFolder(launches) {
    const stem = step => step.replace(/\d+$/, '*');
    const steps = new Set(launches.flatMap(([part]) => part.split('.')));
    const families = groupBy(steps, stem);
    const isCopy = step =>
        families.get(stem(step)).length > 2 || steps.has(step.replace(/\d+$/, '0'));
    const folded = new Map(Array.from(steps, step => [step, isCopy(step) ? stem(step) : step]));
    return part => part.split('.').map(step => folded.get(step));
}

const timeOf = launches => launches.reduce((sum, launch) => sum + launch[2], 0);

/* The launches' time under each name, in the order of launching. */
function sharesOf(launches, nameOf) {
    const share = ([name, members]) => ({name, members, time: timeOf(members)});
    return Array.from(groupBy(launches, nameOf), share);
}

const longestFirst = shares => [...shares].sort((a, b) => b.time - a.time);

/* The ways to name a launch: its part's path to each depth, the path's last step, its kernel. */
function groupingsOf(launches) {
    const fold = pathFolder(launches);
    const parts = [...new Set(launches.map(([part]) => part))].filter(Boolean);
    const deepest = extent([0, ...parts.map(part => fold(part).length)])[1];
    const byPart = (title, ...range) => {
        const names = new Map(parts.map(part => [part, fold(part).slice(...range).join('.')]));
        return {title, nameOf: ([part, kernel]) => names.get(part) ?? kernel};
    };
    const groupings = [];
    for (let depth = 1; depth < deepest; ++depth)
        groupings.push(byPart(`part, ${counted(depth, 'level')}`, 0, depth));
    if (deepest > 0)
        groupings.push(byPart('part'));
    if (deepest > 1)
        groupings.push(byPart('part’s last word', -1));
    return [...groupings, {title: 'kernel', nameOf: ([, kernel]) => kernel}];
}

/* The longest few shares have a colour each, the same for every candidate. The rest are grey. */
const SHARE_COLOURS = 7;

/* The most detailed grouping whose colours cover most of the time. */
function clearestGrouping(groupings, launches) {
    const score = ({nameOf}) => {
        const shares = longestFirst(sharesOf(launches, nameOf));
        const coloured = shares.slice(0, SHARE_COLOURS).flatMap(share => share.members);
        const covered = timeOf(coloured) / timeOf(launches);
        return covered >= 0.8 ? shares.length : covered || 0;
    };
    return highest(groupings, score);
}

/* In the order of the colours. Beyond the longest few, the grey shares are drawn as one. */
function stackOf(row, launches, nameOf, colourOf, longest) {
    const MOST_PIECES = 24;
    const shares = longestFirst(sharesOf(launches, nameOf));
    shares.sort((a, b) => colourOf(a.name) - colourOf(b.name));
    const rest = shares.splice(MOST_PIECES);
    const restTime = timeOf(rest.flatMap(share => share.members));
    if (rest.length > 0)
        shares.push({name: counted(rest.length, 'other'), time: restTime});
    return span('stack', shares.map(({name, time}) => {
        const piece =
            bar(`share-${colourOf(name)}${row.emulated ? ' emulated' : ''}`, time / longest);
        piece.title = `${name}: ${timeText(time)}, ${percentText(time / row.time_us)}`;
        return piece;
    }));
}

/* A legend for those rows, and a function that draws one of them. */
function stacksOf(rows, {nameOf, launchesOf = row => row.launches}) {
    const shares = sharesOf(rows.flatMap(launchesOf), nameOf);
    const coloured = longestFirst(shares).slice(0, SHARE_COLOURS);
    const names = shares.filter(share => coloured.includes(share)).map(share => share.name);
    const colourOf = name => names.includes(name) ? names.indexOf(name) : SHARE_COLOURS;
    const longest = extent(rows.flatMap(row => [row.time_us, timeOf(launchesOf(row))]))[1];

    const others =
        shares.length > names.length ? [counted(shares.length - names.length, 'other')] : [];
    const key = (name, i) => span('', span(`bar swatch share-${i}`), name.slice(0, 60));
    const legend = html('div', {class: 'legend'}, [...names, ...others].map(key));
    return {legend, stack: row => stackOf(row, launchesOf(row), nameOf, colourOf, longest)};
}

function drawStacks(rows, grouping) {
    const {legend, stack} = stacksOf(rows, grouping);
    const entry = row => {
        const name = [precisionTag(row), span('quiet', candidateText(row))];
        const line = span('line', name, span('end', timeTag(row)));
        return button('entry', () => showDetail(row), line, stack(row));
    };
    const entries = html('div', {});
    fill(byId('kernels'), legend, entries, reveal(entries, rows, entry, 6));
}

function showKernels(ofCase) {
    const NO_TIMES = 'This case has no times by kernel. On a GPU, the cupti timer records them ' +
        'in the run’s rows.jsonl.';
    const hasShares = row => row.ok && (row.launches.length > 0 || row.time_by_op);
    const rows = fastestFirst(ofCase.rows.filter(hasShares));
    const select = byId('grouping');
    select.parentNode.hidden = rows.length === 0;
    if (rows.length === 0)
        return fill(byId('kernels'), nothing(NO_TIMES));

    const launches = rows.flatMap(row => row.launches);
    const groupings = launches.length > 0 ? groupingsOf(launches) : [];
    const ofSteps = rows.some(row => row.time_by_op);
    const first = ofSteps ? groupings.at(-1) ?? byOp : clearestGrouping(groupings, launches);
    const draw = grouping => drawStacks(rows, grouping);
    offer(select, ofSteps ? [byOp, ...groupings] : groupings, each => each.title, draw, first);
}

const shareHeadings = () => ['time', 'share'].map(name => html('th', {class: 'number'}, name));

function shareCells(row, time, longest) {
    return [
        html('td', {class: 'number'}, timeText(time)),
        html('td', {class: 'number'}, percentText(time / row.time_us)),
        html('td', {class: 'gauge'}, bar(styleOf(row), time / longest)),
    ];
}

/* Every kernel of a row, the longest first. */
function kernelList(row) {
    const fold = pathFolder(row.launches);
    const pathOf = ([part]) => fold(part).join('.');
    const shares =
        longestFirst(sharesOf(row.launches, launch => `${pathOf(launch)}\n${launch[1]}`));
    const copies = members => members.length > 1 && span('quiet', ` ×${members.length}`);
    const line = ({members, time}) => html('tr', {}, [
        html('td', {class: 'wide'}, pathOf(members[0]), copies(members)),
        html('td', {class: 'wide'}, members[0][1]),
        shareCells(row, time, shares[0].time),
    ]);
    const headings = [['part', 'kernel'].map(name => html('th', {}, name)), shareHeadings()];
    return list(headings, shares, line, 12);
}
