/* The chart that all views draw with.
 *
 * `chart.x` and `chart.y` are wishes for `makeAxis`, with a `title` and a way to `show` a tick.
 * `chart.points` have an `x`, a `y` and a `row`; one may be `faint` or `ringed`, and have a `label`
 * or a `low` and a `high`. `chart.traces(x, y)` gives lines that have a `style`, a `path` of [x, y]
 * and maybe a `label` for their end. `chart.excuse` is shown if no point can be drawn. */

const PLOT = {
    height: 320,
    top: 24,
    right: 10,
    bottom: 42,
    left: 54,
    letter: 6.6,
};

function drawGrid(chart, x, y, width) {
    const floor = PLOT.height - PLOT.bottom;
    const rule = (x1, y1, x2, y2) => svg('line', {class: 'grid', x1, y1, x2, y2});
    const text = (x, y, anchor, words) => svg('text', {x, y, 'text-anchor': anchor}, words);
    const column = tick =>
        [rule(x.at(tick), PLOT.top, x.at(tick), floor),
         text(x.at(tick), floor + 16, 'middle', chart.x.show(tick)),
    ];
    const level = tick =>
        [rule(PLOT.left, y.at(tick), width - PLOT.right, y.at(tick)),
         text(PLOT.left - 6, y.at(tick) + 4, 'end', chart.y.show(tick)),
    ];
    return [
        x.ticks.map(column),
        y.ticks.map(level),
        text((PLOT.left + width) / 2, PLOT.height - 6, 'middle', chart.x.title),
        text(0, 12, 'start', chart.y.title),
    ];
}

function drawTrace({style, path}, x, y) {
    const points = path.map(([across, up]) => `${x.at(across).toFixed(1)},${y.at(up).toFixed(1)}`);
    return svg('polyline', {class: `trace ${style}`, points: points.join(' ')});
}

function drawPoint({row, left, top, faint, ringed, low, high}, y) {
    return [
        low <= high &&
            svg('path', {class: `trace ${styleOf(row)}`, d: `M${left},${y.at(low)}V${y.at(high)}`}),
        ringed && svg('circle', {class: 'ring', cx: left, cy: top, r: 9}),
        mark(row, left, top, faint ? 3.5 : 5, faint ? 'faint' : ''),
        row.unverified && svg('text', {x: left + 6, y: top - 3}, '?'),
    ];
}

/* One of each set of points that look alike and coincide. Those that matter most come last. */
function visiblePoints(points) {
    const layer = point => (point.faint ? 0 : point.ringed ? 4 : 2) + !point.row.emulated;
    const cell = point => `${point.left >> 2} ${point.top >> 2}`;
    const look = point => `${cell(point)} ${layer(point)} ${point.row.hue} ${point.row.unverified}`;
    const visible = Array.from(groupBy(points, look).values(), alike => alike[0]);
    return visible.sort((a, b) => layer(a) - layer(b));
}

/* The boxes that a trace's level and upright stretches cover. */
function stretchesOf(trace, x, y) {
    const boxes = trace.path.slice(1).map((end, i) => {
        const [left, right] = extent([trace.path[i][0], end[0]].map(x.at));
        const [top, bottom] = extent([trace.path[i][1], end[1]].map(y.at));
        return {left, right, top, bottom};
    });
    return boxes.filter(box => box.left === box.right || box.top === box.bottom);
}

const boxAround = ({left, top}) =>
    ({left: left - 5, right: left + 5, top: top - 5, bottom: top + 5});
const overlap = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/* The label goes to the first side of its place where it covers nothing, or else is left out. */
function drawLabel(place, taken, width) {
    const SIDES = [[-6, -11], [8, -11], [10, 0], [-10, 0], [-6, 12], [8, 12]];
    const length = PLOT.letter * place.label.length;
    for (const [across, down] of SIDES) {
        const x = place.left + across, y = place.top + down;
        const left = across < 0 ? x - length : x;
        const box = {left, right: left + length, top: y - 6, bottom: y + 6};
        if (left < PLOT.left || box.right > width || taken.some(other => overlap(box, other)))
            continue;
        taken.push(box);
        return svg(
            'text', {class: 'label', x, y: y + 4, 'text-anchor': across < 0 ? 'end' : 'start'},
            place.label);
    }
    return null;
}

function plot(host, chart) {
    const MOST_LABELS = 30;
    const fits = (value, wish) => Math.abs(value) < 1e30 && (value > 1e-30 || !wish.base);
    const all = chart.points.filter(point => fits(point.x, chart.x) && fits(point.y, chart.y));
    if (all.length === 0)
        return fill(host, nothing(chart.excuse));

    const width = Math.max(host.clientWidth, 240), floor = PLOT.height - PLOT.bottom;
    const xs = all.map(point => point.x);
    const ys = all.flatMap(point => [point.y, point.low, point.high]);
    const x = makeAxis(chart.x, xs, PLOT.left, width - PLOT.right, Math.floor(width / 56));
    const y = makeAxis(chart.y, ys, floor, PLOT.top, 7);
    const placed = (item, across, up) => ({left: x.at(across), top: y.at(up), ...item});
    const points = visiblePoints(all.map(point => placed(point, point.x, point.y)));
    const traces = chart.traces(x, y);

    const ends = traces.map(trace => placed(trace, ...trace.path.at(-1)));
    const labelled = [...ends, ...points].filter(item => item.label).slice(0, MOST_LABELS);
    const taken = [...points.map(boxAround), ...traces.flatMap(each => stretchesOf(each, x, y))];
    const picture = svg('svg', {viewBox: `0 0 ${width} ${PLOT.height}`, 'aria-hidden': true}, [
        drawGrid(chart, x, y, width),
        traces.map(trace => drawTrace(trace, x, y)),
        points.map(point => drawPoint(point, y)),
        labelled.map(place => drawLabel(place, taken, width)),
    ]);
    return fill(host, explorable(picture, points, `${chart.y.title} against ${chart.x.title}`));
}
