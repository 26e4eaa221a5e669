/* Numbers and labels as text, the same in any locale. A figure that does not apply is ''. */

/* Keeps trailing zeros, and every digit before the point. */
function digits(value, count) {
    if (!Number.isFinite(value))
        return Number.isNaN(value) ? '' : String(value);
    const size = Math.abs(value);
    if (size !== 0 && (size < 1e-4 || size >= 1e9))
        return value.toExponential(count - 1);
    return size >= 10 ** count - 0.5 ? value.toFixed(0) : value.toPrecision(count);
}

/* For an axis: no more digits than it takes. */
const brief = value => String(Number(value.toPrecision(6)));

function scaled(value, step, units, show) {
    if (Number.isNaN(value))
        return '';
    let unit = 0;
    for (; value >= step && unit < units.length - 1; ++unit)
        value /= step;
    return show(value) + units[unit];
}

const timeText = (us, show = value => digits(value, 4)) =>
    scaled(us, 1000, [' µs', ' ms', ' s'], show);
const bytesText = bytes => scaled(
    bytes, 1024, [' B', ' KiB', ' MiB', ' GiB'], value => bytes < 1024 ? value : digits(value, 3));
const prefixed = value => scaled(value, 1000, ['', 'k', 'M', 'G', 'T', 'P'], brief);
const ratioText = ratio => Number.isNaN(ratio) ? '' : `${ratio.toFixed(2)}×`;
const percentText = part => Number.isNaN(part) ? '' : `${part && digits(100 * part, 3)}%`;
const signOf = value => value < 0 ? '−' : '+';
const changeText = part =>
    Number.isNaN(part) ? '' : `${signOf(part)}${Math.abs(100 * part).toFixed(1)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;
const joined = (parts, gap = ' · ') => parts.filter(Boolean).join(gap);

function rangeText(values, show) {
    const [least, most] = extent(values);
    return least > most ? '' : [...new Set([show(least), show(most)])].join(' – ');
}

const conditionsOf = row => [row.device, row.regime, `${row.timer} timer`, `${row.cache} cache`];
const caseText = ({keys}) => Array.from(keys, pair => pair.join('=')).join(' ') || 'the only case';
const candidateText = row => joined([row.variantLabel, row.recipeLabel], ' ');
const errorText = row => row.error >= 0 ? `error ${percentText(row.error)}` : '';
const startText = run => run.started?.replace(/T(\d+:\d+).*/, ' $1 UTC') ?? '';
