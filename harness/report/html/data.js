/* Unpacks what report/page_data.c wrote. A row has a member for each column of results.csv, with
 * NaN or '' where one does not apply. */

/* Gives a function that reads the rows' texts in order: each is spelt out, or is the number of one
 * that was. */
function textReader() {
    const spelt = [];
    return cell => spelt[typeof cell === 'string' ? spelt.push(cell) - 1 : cell];
}

function unpackRows(packed) {
    const text = textReader(), figure = cell => cell ?? NaN;
    const columns = Object.keys(packed.columns);
    const readers = columns.map(name => packed.columns[name] === 'text' ? text : figure);
    const runs = packed.runs.flatMap(run => Array(run.count).fill(run));
    return packed.rows.map((cells, number) => {
        const row = {run: runs[number], columns};
        columns.forEach((name, i) => row[name] = readers[i](cells[i]));
        const [variant, recipe, ...launches] = cells.slice(columns.length);
        row.variantLabel = text(variant);
        row.recipeLabel = text(recipe);
        row.launches = launches.map(([part, kernel, time]) => [text(part), text(kernel), time]);
        row.ok = row.status === 'ok';
        row.emulated = row.ok && row.math === 'emulated';
        row.unverified = row.ok && row.verified === 'no';
        row.bad = packed.bad_statuses.includes(row.status);
        row.hue = packed.precisions.indexOf(row.precision);
        return row;
    });
}

const isBlank = value => value === '' || Number.isNaN(value);
const fastestFirst = rows => [...rows].sort((a, b) => a.time_us - b.time_us);

function pairsOf(text) {
    const pairs = text.matchAll(/([^\s=]+)=("(?:[^"\\]|\\.)*"|\S*)/g);
    return new Map(Array.from(pairs, ([, key, value]) => [key, value]));
}

/* `shown` has for each precision its fastest row, or one that says why there is none. */
function unpackCase([members, shown, fastest], block, rows) {
    const shape = pairsOf(rows[members[0]].shape);
    const unpacked = {
        block,
        rows: members.map(i => rows[i]),
        shown: shown.map(i => rows[i]),
        fastest: rows[fastest],
        keys: new Map(block.keys.filter(key => shape.has(key)).map(key => [key, shape.get(key)])),
    };
    for (const row of unpacked.rows)
        row.case = unpacked;
    return unpacked;
}

function unpackBlock(block, rows) {
    block.cases = block.cases.map(each => unpackCase(each, block, rows));
    block.timed = block.cases.flatMap(each => each.rows).filter(row => row.ok);
    block.first = block.cases[0].rows[0];
    block.rate = block.counts_arithmetic ? {column: 'tflops', unit: 'TFLOP/s'} :
                                           {column: 'gbps', unit: 'GB/s'};
    return block;
}

/* The conditions that all the rows share, and a function that names the others of a row. */
function splitConditions(rows) {
    const first = conditionsOf(rows[0]);
    const varies = first.map((word, i) => rows.some(row => conditionsOf(row)[i] !== word));
    return {
        conditions: joined(first.filter((_, i) => !varies[i])),
        placeOf: row => joined(conditionsOf(row).filter((_, i) => varies[i])),
    };
}

/* A row that a later run measured again is in no case, and not among the `latest`. */
function unpack(packed) {
    packed.runs.forEach((run, i) => run.number = i + 1);
    const rows = unpackRows(packed);
    const blocks = packed.blocks.map(block => unpackBlock(block, rows));
    return {
        version: packed.version,
        precisions: packed.precisions,
        runs: packed.runs,
        rows,
        blocks,
        latest: rows.filter(row => row.case),
        histories: packed.histories.map(members => members.map(i => rows[i])),
        ...splitConditions(blocks.map(block => block.first)),
    };
}
