/* Making elements. Text only ever becomes a text node or an attribute's value, never markup. */

const byId = id => document.getElementById(id);

/* An attribute that is a function listens to the event of that name. Empty children are left out.
 */
function furnish(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === 'function')
            node.addEventListener(name, value);
        else
            node.setAttribute(name, value);
    }
    for (const child of children.flat(Infinity))
        if (child)
            node.append(child);
    return node;
}

function html(tag, attributes, ...children) {
    return furnish(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
    return furnish(
        document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function fill(node, ...children) {
    node.replaceChildren();
    return furnish(node, {}, children);
}

const span = (style, ...children) => html('span', {class: style}, children);
const button = (style, click, ...children) =>
    html('button', {type: 'button', class: style, click}, children);
const nothing = reason => html('p', {class: 'empty'}, reason);
const bar = (style, part) => html('span', {class: `bar ${style}`, style: `width: ${100 * part}%`});

/* Calls `choose` with the item at `first`, and again whenever the reader picks one. */
function offer(select, items, textOf, choose, first = items[0]) {
    fill(select, items.map(item => html('option', {}, textOf(item))));
    select.selectedIndex = items.indexOf(first);
    select.disabled = items.length < 2;
    select.onchange = () => choose(items[select.selectedIndex]);
    choose(first);
}

/* Puts the first few items into `parent`, and returns a button for more. This is what keeps the
 * page small however many rows there are. */
function reveal(parent, items, make, few) {
    const MORE = 100;
    let shown = 0;
    const more = button('control more', () => add(MORE)[0].querySelector('button')?.focus());
    function add(count) {
        const added = items.slice(shown, shown + count).map(make);
        parent.append(...added);
        shown += added.length;
        const left = items.length - shown;
        more.hidden = left === 0;
        more.textContent = left > MORE ? `Show ${MORE} more of ${left}` : `Show ${left} more`;
        return added;
    }
    add(items.length <= few + 2 ? items.length : few);
    return more;
}

/* A table that scrolls sideways where it must, with a button for the lines beyond the first few. */
function list(headings, items, makeLine, few) {
    const body = html('tbody', {});
    const table = html('table', {class: 'list'}, html('thead', {}, html('tr', {}, headings)), body);
    return [html('div', {class: 'scroller'}, table), reveal(body, items, makeLine, few)];
}
