// Lays a graph out in columns, so that every edge but those of a cycle points right.

const rowHeight = 40;
const laneHeight = 12; // of an edge that passes through a column
const gap = 64;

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
      edge.path.push({ column, width: 0, lane: true });
      enter(edge.path.at(-1));
    }
    edge.path.push(edge.to);
    edge.path.slice(1).forEach((item, i) => {
      item.before.push(edge.path[i]);
      edge.path[i].after.push(item);
    });
  }
  const filled = columns.filter(Boolean);
  const heightOf = (item) => (item.lane ? laneHeight : rowHeight);
  const total = (column) => column.reduce((sum, item) => sum + heightOf(item), 0);
  const height = Math.max(...filled.map(total)) * 1.25;
  const stack = (column) => {
    const spare = (height - total(column)) / column.length;
    let y = 0;
    for (const item of column) {
      item.y = y + (heightOf(item) + spare) / 2;
      y += heightOf(item) + spare;
    }
  };
  filled.forEach(stack);
  // Sorting by where the neighbours are, each way in turn, undoes most crossings.
  for (const side of ["before", "after", "before", "after", "before"]) {
    for (const column of side === "before" ? filled : filled.toReversed()) {
      for (const item of column) item.pull = item[side].reduce((sum, other) => sum + other.y, 0) / item[side].length || item.y;
      stack(column.sort((a, b) => a.pull - b.pull));
    }
  }
  let x = 0;
  for (const column of filled) {
    const width = Math.max(...column.map((item) => item.width));
    for (const item of column) Object.assign(item, { x, end: x + width });
    x += width + gap;
  }
  return { width: x - gap, height };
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
