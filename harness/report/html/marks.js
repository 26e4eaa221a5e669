/* How a row looks wherever it is shown: its precision's colour and shape, and its warnings. */

/* A circle, a square and a triangle around the origin, of about radius 1. */
const SHAPES = [
    'M-1,0a1,1 0 1 0 2,0a1,1 0 1 0 -2,0',
    'M-0.9,-0.9h1.8v1.8h-1.8z',
    'M0,-1.2l1.15,2.1h-2.3z',
];

const styleOf = ({hue, emulated}) =>
    joined([hue >= 0 && `precision-${hue}`, emulated && 'emulated'], ' ');

function mark(row, x, y, radius, style = '') {
    return svg('path', {
        class: `mark ${styleOf(row)} ${style}`,
        d: SHAPES[row.hue] ?? SHAPES[0],
        transform: `translate(${x} ${y}) scale(${radius})`,
    });
}

const symbol = row => svg('svg', {class: 'symbol', 'aria-hidden': true}, mark(row, 7, 7, 5));
const precisionTag = row => span('precision', symbol(row), row.precision);

function badges({emulated, unverified}) {
    return [
        emulated && [' ', span('badge emulated', 'emulated')],
        unverified && [' ', span('badge bad', 'unverified')],
    ];
}

/* Those that any of the rows has. */
function badgesOfAny(rows) {
    return badges(
        {emulated: rows.some(row => row.emulated), unverified: rows.some(row => row.unverified)});
}

/* The time with its badges, or else the status. */
function timeTag(row) {
    if (!row.ok)
        return span(row.bad ? 'time bad' : 'time quiet', row.status);
    return span('time', html('b', {}, timeText(row.time_us)), badges(row));
}

function legendOf(rows) {
    const precisions = new Map(rows.map(row => [row.hue, row.precision]));
    return [
        [...precisions].sort().map(([hue, precision]) => precisionTag({hue, precision})),
        rows.some(row => row.emulated) &&
            span('', symbol({emulated: true}), 'hollow or hatched: emulated'),
        rows.some(row => row.unverified) && span('', '? unverified'),
    ];
}
