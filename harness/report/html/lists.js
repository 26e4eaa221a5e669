/* Grouping, measuring and searching lists. */

function groupBy(items, keyOf) {
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        if (!groups.has(key))
            groups.set(key, []);
        groups.get(key).push(item);
    }
    return groups;
}

/* The least and the most of the finite values. */
function extent(values) {
    let least = Infinity, most = -Infinity;
    for (const value of values.filter(Number.isFinite)) {
        least = Math.min(least, value);
        most = Math.max(most, value);
    }
    return [least, most];
}

/* The first of the items with the highest score. */
function highest(items, score) {
    const scores = items.map(score);
    return items[scores.indexOf(extent(scores)[1])];
}

/* A test of whether a text has every word of the query, and none of those written as -word. A word
 * such as m=16 must be there whole, so that it finds neither m=160 nor tile_m=16. */
function matcher(query) {
    const words = query.toLowerCase().split(/\s+/).filter(word => word && word !== '-');
    const tests = words.map(word => {
        const isWanted = !word.startsWith('-');
        const bare = isWanted ? word : word.slice(1);
        const sought = /.=./.test(bare) ? ` ${bare} ` : bare;
        return text => text.includes(sought) === isWanted;
    });
    return text => {
        const padded = ` ${text.toLowerCase()} `;
        return tests.every(test => test(padded));
    };
}
