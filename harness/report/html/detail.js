/* All that is known of one row, in a dialog. */

function columnList(row) {
    const term = (name, value) => [html('dt', {}, name), html('dd', {class: 'name'}, `${value}`)];
    const filled = row.columns.filter(name => name !== 'name' && !isBlank(row[name]));
    return html('dl', {}, [
        filled.map(name => term(name, row[name])),
        term('run', joined([row.run.label, startText(row.run)])),
    ]);
}

function showDetail(row) {
    const dialog = byId('detail');
    const close = button('control', () => dialog.close(), 'Close');
    const contents = html('div', {}, [
        html(
            'div', {class: 'heading'}, html('h2', {}, precisionTag(row), ' ', timeTag(row)), close),
        html('p', {id: 'detail-name', class: 'name'}, row.name),
        row.time_by_op && [html('h3', {}, 'Time by op'), opList(row)],
        row.launches.length > 0 && [html('h3', {}, 'Time by kernel'), kernelList(row)],
        html('h3', {}, 'Columns'),
        columnList(row),
    ]);
    fill(dialog, contents);
    dialog.onclick = event => event.target === dialog && dialog.close();
    dialog.showModal();
    dialog.scrollTop = 0;
}
