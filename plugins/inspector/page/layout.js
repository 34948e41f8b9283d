// Lays a graph out in columns, so that every edge but those of a cycle points right.

const rowHeight = 36;
const laneHeight = 12; // of an edge that passes through a column
const gap = 90;
const sweeps = 12;

// arrange gives each node x and y, and each edge the points that it passes. Nodes
// must have a width, and edges a from and a to. It returns the size of the whole.
export function arrange(nodes, edges) {
  const forward = assignColumns(nodes, edges);
  const columns = [];
  const enter = (item) => (columns[item.column] ??= []).push(Object.assign(item, { before: [], after: [] }));
  nodes.forEach(enter);
  for (const edge of forward) {
    edge.path = [edge.from];
    for (let column = edge.from.column + 1; column < edge.to.column; column++) {
      const lanes = (edge.from.lanes ??= []); // which all of a node's edges share
      if (!lanes[column]) enter((lanes[column] = { column, width: 0, lane: true }));
      edge.path.push(lanes[column]);
    }
    edge.path.push(edge.to);
    edge.path.slice(1).forEach((item, i) => {
      item.before.push(edge.path[i]);
      edge.path[i].after.push(item);
    });
  }
  const filled = columns.filter(Boolean);
  filled.forEach((column) => stack(column, () => 0));
  // Moving towards the neighbours, each way in turn, undoes most crossings.
  for (let sweep = 0; sweep <= sweeps; sweep++) {
    const side = sweep % 2 === 0 ? "before" : "after";
    const pull = (item) => (item[side].length > 0 ? item[side].reduce((sum, other) => sum + other.y, 0) / item[side].length : item.y);
    for (const column of side === "before" ? filled : filled.toReversed()) stack(column, pull);
  }
  const top = Math.min(...filled.map((column) => column[0].y)) - rowHeight / 2;
  for (const item of filled.flat()) item.y -= top;
  const height = Math.max(...filled.map((column) => column.at(-1).y)) + rowHeight;
  let x = 0;
  for (const column of filled) {
    const width = Math.max(...column.map((item) => item.width));
    for (const item of column) Object.assign(item, { x, end: x + width });
    x += width + gap;
  }
  return { width: x - gap, height };
}

// stack puts a column's items as near to where they are pulled as they fit. Those
// that would overlap move as one block, to the mean of what they want.
function stack(column, pull) {
  const heightOf = (item) => (item.lane ? laneHeight : rowHeight);
  for (const item of column) item.y = pull(item);
  const blocks = [];
  for (const item of column.sort((a, b) => a.y - b.y)) {
    let block = { items: [item], height: heightOf(item), top: item.y - heightOf(item) / 2 };
    while (blocks.length > 0 && blocks.at(-1).top + blocks.at(-1).height > block.top) {
      const above = blocks.pop();
      const items = [...above.items, ...block.items];
      const top = (above.top * above.items.length + (block.top - above.height) * block.items.length) / items.length;
      block = { items, top, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (let { items, top } of blocks) {
    for (const item of items) {
      item.y = top + heightOf(item) / 2;
      top += heightOf(item);
    }
  }
}

// assignColumns returns the edges that close no cycle.
function assignColumns(nodes, edges) {
  const incoming = Map.groupBy(edges, (edge) => edge.to);
  const forward = [];
  const open = new Set();
  const visit = (node) => {
    if (node.column !== undefined) return;
    open.add(node);
    let column = 0;
    for (const edge of incoming.get(node) ?? []) {
      if (open.has(edge.from)) continue;
      visit(edge.from);
      forward.push(edge);
      column = Math.max(column, edge.from.column + 1);
    }
    open.delete(node);
    node.column = column;
  };
  nodes.forEach(visit);
  return forward;
}
