/* Every row, to sort and filter. */

const figureColumn = (title, key, show) =>
    ({title, style: 'number', value: row => row[key], cell: row => show(row[key])});
const textColumn = (title, value, style = '') => ({title, style, value, cell: value});
const caseName = row => row.name.split(' precision=')[0];
const caseButton = row => button('', () => showDetail(row), caseName(row));

/* A column's `value` is text or a number. One that no row has is left out, except for the time. */
const TABLE_COLUMNS = [
    {title: 'case', style: 'widest', value: caseName, cell: caseButton},
    {title: 'precision', style: '', value: row => row.hue, cell: precisionTag},
    textColumn('candidate', candidateText, 'wide'),
    {title: 'time', style: 'number', value: row => row.ok ? row.time_us : NaN, cell: timeTag},
    figureColumn('vs bf16', 'speedup_vs_bf16', ratioText),
    figureColumn('tokens/s', 'tokens_per_s', value => digits(value, 4)),
    figureColumn('MFU', 'mfu', percentText),
    figureColumn('TFLOP/s', 'tflops', value => digits(value, 3)),
    figureColumn('GB/s', 'gbps', value => digits(value, 3)),
    figureColumn('of peak', 'peak_fraction', percentText),
    figureColumn('error', 'error', percentText),
    figureColumn('memory', 'peak_bytes', bytesText),
];

function columnsOf({rows, runs, placeOf}) {
    const columns = [
        ...TABLE_COLUMNS,
        textColumn('run', row => runs.length > 1 ? row.run.label : ''),
        textColumn('measured', placeOf, 'wide'),
        textColumn('message', row => row.message.slice(0, 200), 'widest'),
    ];
    const isFilled = column => rows.some(row => !isBlank(column.value(row)));
    return columns.filter(column => column.cell === timeTag || isFilled(column));
}

/* Blanks come last in both directions, and m=512 comes before m=4096. */
function sortedBy(rows, column, direction) {
    const words = new Intl.Collator('en', {numeric: true});
    const order = (a, b) => typeof a === 'string' ? words.compare(a, b) : a - b || 0;
    return rows.map(row => [column.value(row), row])
        .sort(([a], [b]) => isBlank(a) - isBlank(b) || direction * order(a, b))
        .map(([, row]) => row);
}

function kindsOf({rows, latest}) {
    const isAllLatest = latest.length === rows.length;
    const kinds = [
        {title: isAllLatest ? 'all' : 'latest', rows: latest},
        {title: 'native', rows: latest.filter(row => row.ok && !row.emulated)},
        {title: 'emulated', rows: latest.filter(row => row.emulated)},
        {title: 'unverified', rows: latest.filter(row => row.unverified)},
        {title: 'failed', rows: latest.filter(row => row.bad)},
        {title: 'without a time', rows: latest.filter(row => !row.ok)},
        {title: 'of every run', rows: isAllLatest ? [] : rows},
    ];
    return kinds.filter(kind => kind.rows.length > 0);
}

function searchText(row) {
    return row.searchText ??= [
        row.id, row.name, row.pass, row.shape, row.recipe, row.tuning, row.math, row.status,
        row.message, ...conditionsOf(row), row.run.label
    ].join(' ');
}

/* Returns a function that shows the rows of the kind with that title. */
function showTable(report) {
    const columns = columnsOf(report), kinds = kindsOf(report);
    let kind, sorter, direction;

    function heading(column, i) {
        const sort = () => {
            direction = column === sorter ? -direction : 1;
            sorter = column;
            draw();
            byId('rows').querySelectorAll('th button')[i].focus();
        };
        const state =
            column === sorter ? {'aria-sort': direction > 0 ? 'ascending' : 'descending'} : {};
        return html(
            'th', {scope: 'col', class: column.style, ...state}, button('', sort, column.title));
    }

    function line(row) {
        const cells = columns.map(column => html('td', {class: column.style}, column.cell(row)));
        return html('tr', {class: styleOf(row)}, cells);
    }

    function draw() {
        const query = byId('filter').value, matches = matcher(query);
        const found = query ? kind.rows.filter(row => matches(searchText(row))) : kind.rows;
        const sorted = sorter ? sortedBy(found, sorter, direction) : found;
        const none = found.length === 0 && nothing('No row matches.');
        fill(byId('count'), `${found.length} of ${report.rows.length}`);
        fill(byId('rows'), list(columns.map(heading), sorted, line, 25), none);
    }

    function choose(wanted) {
        kind = wanted;
        draw();
    }

    byId('filter').oninput = draw;
    offer(byId('kind'), kinds, each => each.title, choose);
    return title => {
        byId('filter').value = '';
        byId('kind').value = title;
        choose(kinds.find(each => each.title === title));
        byId('kind').focus();
        byId('table').scrollIntoView();
    };
}
