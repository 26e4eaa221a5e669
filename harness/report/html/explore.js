/* Reading a chart's points with the pointer, a finger or the arrow keys. */

function describe(row) {
    const rates = [
        tokensText(row),
        row.tflops > 0 && `${digits(row.tflops, 3)} TFLOP/s`,
        row.gbps > 0 && `${digits(row.gbps, 3)} GB/s`,
    ];
    const speedup = span('end', ratioText(row.speedup_vs_bf16));
    return [
        html('p', {class: 'line'}, precisionTag(row), timeTag(row), speedup),
        html('p', {}, joined(rates)),
        html('p', {}, joined([errorText(row), bytesText(row.peak_bytes)])),
        html('p', {class: 'quiet'}, joined([row.name, row.run.label])),
    ];
}

/* Wraps the picture in an element that describes one point at a time, and opens its row. */
function explorable(picture, points, title) {
    const REACH = 28;
    const inOrder = [...points].sort((a, b) => a.left - b.left || a.top - b.top);
    const cursor = picture.appendChild(svg('circle', {class: 'cursor', r: 0}));
    const tip = html('div', {class: 'tip', role: 'status'});
    let current;

    function show(point) {
        current = point;
        fill(tip, point && describe(point.row));
        furnish(cursor, point ? {cx: point.left, cy: point.top, r: 9} : {r: 0}, []);
        if (!point)
            return;
        const left =
            Math.min(point.left - tip.offsetWidth / 2, frame.clientWidth - tip.offsetWidth);
        const isLow = point.top > PLOT.height / 2;
        tip.style.left = `${Math.max(left, 0)}px`;
        tip.style.top = `${isLow ? point.top - tip.offsetHeight - 16 : point.top + 16}px`;
    }

    function showNearest(event) {
        const {x, y} = picture.getBoundingClientRect();
        const distance = ({left, top}) =>
            Math.hypot(x + left - event.clientX, y + top - event.clientY);
        const nearest = highest(inOrder, point => -distance(point));
        show(distance(nearest) <= REACH ? nearest : undefined);
    }

    function click(event) {
        showNearest(event);
        if (current)
            showDetail(current.row);
    }

    function keydown(event) {
        const at = inOrder.indexOf(current);
        const next =
            {ArrowRight: at + 1, ArrowLeft: Math.max(at, 0) - 1, Home: 0, End: -1}[event.key];
        if (next !== undefined)
            show(inOrder.at(next % inOrder.length));
        else if (event.key === 'Enter' && current)
            showDetail(current.row);
        else if (event.key === 'Escape')
            show();
        else
            return;
        event.preventDefault();
    }

    const frame = html('div', {
        class: 'plot',
        tabindex: 0,
        role: 'application',
        'aria-label': `${title}. Left and right move between points, and Enter opens one.`,
        pointermove: showNearest,
        pointerleave: () => show(),
        blur: () => show(),
        click,
        keydown,
    });
    return fill(frame, picture, tip);
}
