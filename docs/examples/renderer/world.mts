// An endless landscape in square tiles. A real program would fetch these.

/** The side of a tile, and of one of its mesh's cells, in pixels. */
export const TILE = 64;
const CELL = 8;

/** A vertex is a place in the world, and the light on its triangle: three floats. */
export const VERTEX_FLOATS = 3;

/** The part of the world that is on the screen, in whole pixels. */
export interface View {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

/** The keys of the tiles that a view touches, such as "3,-2". */
export function tilesIn({ x, y, width, height }: View): string[] {
  const keys = [];
  for (let row = Math.floor(y / TILE); row * TILE < y + height; row++) {
    for (let column = Math.floor(x / TILE); column * TILE < x + width; column++) {
      keys.push(`${column},${row}`);
    }
  }
  return keys;
}

export async function fetchTile(key: string) {
  const [left, top] = key.split(',').map((index) => TILE * Number(index));
  const bitmap = await createImageBitmap(groundAt(left, top));
  return { vertices: facetsAt(left, top), bitmap };
}

/** From -1 to 1. The sea is below 0. */
function heightAt(x: number, y: number): number {
  const continents = Math.sin(x / 170 + 2 * Math.sin(y / 230)) * Math.cos(y / 140 + x / 610);
  const hills = Math.sin(x / 41 + Math.sin(y / 53)) * Math.sin(y / 37 + Math.sin(x / 67));
  return 0.1 + 0.65 * continents + 0.25 * hills;
}

/** The colour of the ground up to each height. */
const GROUNDS = [
  { upTo: -0.3, colour: [24, 70, 130, 255] },
  { upTo: 0, colour: [50, 125, 180, 255] },
  { upTo: 0.07, colour: [225, 210, 160, 255] },
  { upTo: 0.4, colour: [115, 170, 90, 255] },
  { upTo: 0.65, colour: [60, 120, 75, 255] },
  { upTo: 0.8, colour: [135, 130, 125, 255] },
  { upTo: Infinity, colour: [245, 245, 250, 255] },
];

function groundAt(left: number, top: number): ImageData {
  const image = new ImageData(TILE, TILE);
  for (let at = 0; at < TILE * TILE; at++) {
    const height = heightAt(left + (at % TILE), top + Math.floor(at / TILE));
    image.data.set(GROUNDS.find(({ upTo }) => height < upTo)!.colour, 4 * at);
  }
  return image;
}

/** Two triangles for each cell, lit from the north-west. */
function facetsAt(left: number, top: number): Float32Array {
  const land = (x: number, y: number) => Math.max(heightAt(x, y), 0);
  const vertices = [];
  for (let y = top; y < top + TILE; y += CELL) {
    for (let x = left; x < left + TILE; x += CELL) {
      const [right, bottom] = [x + CELL, y + CELL];
      const middle = land(right, y) + land(x, bottom);
      const upper = 1 + 2 * (middle - 2 * land(x, y));
      const lower = 1 + 2 * (2 * land(right, bottom) - middle);
      vertices.push(x, y, upper, right, y, upper, x, bottom, upper);
      vertices.push(right, bottom, lower, x, bottom, lower, right, y, lower);
    }
  }
  return Float32Array.from(vertices);
}
