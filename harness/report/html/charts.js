/* The case that the four charts show, and the lists from which to choose another. */

/* The case with the most to see: the most precisions, then candidates, then time. */
function richestCase({cases}) {
    const richness = each => 1e6 * each.shown.filter(row => row?.ok).length + each.rows.length;
    const most = extent(cases.map(richness))[1];
    const richest = cases.filter(each => richness(each) === most);
    return highest(richest, each => each.fastest?.time_us ?? 0);
}

/* Returns functions to `choose` a case, and to `redraw` at a new width. */
function showCharts({blocks, precisions, placeOf}) {
    let chosen, size;

    function redraw() {
        showFrontier(chosen);
        showThroughput(chosen, size);
        showRoofline(chosen, precisions);
    }

    function showCase(ofCase) {
        chosen = ofCase;
        redraw();
        showKernels(chosen);
    }

    function showSize(wanted) {
        size = wanted;
        showThroughput(chosen, size);
    }

    function showBlock(block) {
        if (chosen.block !== block)
            chosen = richestCase(block);
        fill(byId('legend'), legendOf(block.timed));
        offer(byId('size'), [...sizesOf(block)], each => each.title, showSize);
        offer(byId('case'), block.cases, caseText, showCase, chosen);
    }

    function blockText({first}) {
        const data = first.data !== 'normal' && first.data;
        return joined([`${first.op} ${first.pass}`, data, placeOf(first)]);
    }

    function choose(ofCase) {
        chosen = ofCase;
        offer(byId('block'), blocks, blockText, showBlock, chosen.block);
    }

    choose(richestCase(blocks.find(block => block.timed.length > 0) ?? blocks[0]));
    return {choose, redraw};
}
