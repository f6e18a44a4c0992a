// Places a small graph's nodes. Unlike ECharts' force layout, it gives the same places for the same
// graph, so live updates keep still, and it packs the separate groups that most shops' rules form.

const ROUNDS = 80;
const STRETCH = 1.3; // labels are wider than they are high
const GAP = 1.7; // between groups, in lengths of a link

/** A map from each node's id to its {x, y} in the room. Nodes and the room have a width and height. */
export function layOut(nodes, links, room) {
  const places = arrange(links, room.width / room.height / STRETCH);
  const boxes = nodes.map((node) => ({ ...node, ...places.get(node.id) }));
  fill(boxes, "x", room.width);
  fill(boxes, "y", room.height);
  for (let round = 0; round < ROUNDS; round++) separate(boxes, room);
  return new Map(boxes.map(({ id, x, y }) => [id, { x, y }]));
}

function fill(boxes, along, length) {
  const extent = Math.max(...boxes.map((box) => box[along])) || 1;
  for (const box of boxes) box[along] *= length / extent;
}

/** Pushes boxes that overlap apart, whichever way is shorter. */
function separate(boxes, room) {
  for (const [index, one] of boxes.entries()) {
    for (const other of boxes.slice(0, index)) {
      const across = (one.width + other.width) / 2 - Math.abs(one.x - other.x);
      const down = (one.height + other.height) / 2 - Math.abs(one.y - other.y);
      if (across <= 0 || down <= 0) continue;
      const along = across < down ? "x" : "y";
      const push = (Math.min(across, down) / 2) * (one[along] < other[along] ? -1 : 1);
      one[along] += push;
      other[along] -= push;
    }
    one.x = Math.min(Math.max(one.x, 0), room.width);
    one.y = Math.min(Math.max(one.y, 0), room.height);
  }
}

/** Places in lengths of a link, about `aspect` times as wide as high. */
function arrange(links, aspect) {
  const groups = groupsOf(links).map(spread);
  groups.sort((one, other) => other.nodes.length - one.nodes.length);
  const area = groups.reduce((sum, group) => sum + group.width * group.height, 0);
  const tries = [0.8, 0.9, 1, 1.1, 1.2, 1.4, 1.6].map((by) =>
    pack(groups, by * Math.sqrt(area * aspect)),
  );
  const room = ({ width, height }) => Math.max(width, height * aspect);
  return tries.reduce((best, one) => (room(one) < room(best) ? one : best)).places;
}

/** The connected groups. Each is its nodes' ids, and the number of links between any two. */
function groupsOf(links) {
  const neighbours = new Map(
    links.flatMap(({ source, target }) => [
      [source, []],
      [target, []],
    ]),
  );
  for (const { source, target } of links) {
    neighbours.get(source).push(target);
    neighbours.get(target).push(source);
  }
  const stepsFrom = (start) => {
    const steps = new Map([[start, 0]]);
    for (const [id, far] of steps) {
      for (const next of neighbours.get(id)) if (!steps.has(next)) steps.set(next, far + 1);
    }
    return steps;
  };
  const unplaced = new Set([...neighbours.keys()].sort());
  const groups = [];
  for (const first of unplaced) {
    const ids = [...stepsFrom(first).keys()].sort();
    ids.forEach((id) => unplaced.delete(id));
    groups.push(ids.map((id) => ({ id, steps: stepsFrom(id) })));
  }
  return groups;
}

/** Stress majorisation: moves each node until its distances are near its numbers of links. */
function spread(group) {
  const nodes = group.map((node, index) => ({
    ...node,
    x: Math.sqrt(index + 1) * Math.cos(index * 2.4),
    y: Math.sqrt(index + 1) * Math.sin(index * 2.4),
  }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const node of nodes) {
      let [x, y, weights] = [0, 0, 0];
      for (const other of nodes.filter((one) => one !== node)) {
        const wanted = node.steps.get(other.id);
        const stretch = wanted / (Math.hypot(node.x - other.x, node.y - other.y) || 1);
        const weight = 1 / wanted ** 2;
        x += weight * (other.x + stretch * (node.x - other.x));
        y += weight * (other.y + stretch * (node.y - other.y));
        weights += weight;
      }
      [node.x, node.y] = [x / weights, y / weights];
    }
  }
  return boxed(nodes);
}

/** Turns the nodes so that they lie along the page, and moves them to start at 0, 0. */
function boxed(nodes) {
  const mean = (of) => nodes.reduce((sum, node) => sum + of(node), 0) / nodes.length;
  const [midX, midY] = [mean(({ x }) => x), mean(({ y }) => y)];
  const tilt =
    Math.atan2(
      2 * mean(({ x, y }) => (x - midX) * (y - midY)),
      mean(({ x, y }) => (x - midX) ** 2 - (y - midY) ** 2),
    ) / 2;
  const xs = nodes.map(({ x, y }) => x * Math.cos(tilt) + y * Math.sin(tilt));
  const ys = nodes.map(({ x, y }) => y * Math.cos(tilt) - x * Math.sin(tilt));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return {
    nodes: nodes.map(({ id }, index) => ({ id, x: xs[index] - left, y: ys[index] - top })),
    width: Math.max(...xs) - left + GAP,
    height: Math.max(...ys) - top + GAP / 2,
  };
}

/** In rows, like words in a paragraph. */
function pack(groups, rowWidth) {
  const places = new Map();
  let [left, top, width, height] = [0, 0, 0, 0];
  for (const group of groups) {
    if (left && left + group.width > rowWidth) [left, top] = [0, height];
    for (const { id, x, y } of group.nodes) places.set(id, { x: left + x, y: top + y });
    left += group.width;
    [width, height] = [Math.max(width, left), Math.max(height, top + group.height)];
  }
  return { places, width, height };
}
