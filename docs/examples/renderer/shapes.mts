// The scene's assets. A real program would load these.

/** A vertex is a position and a texture coordinate: five floats. */
export const VERTEX_BYTES = 20;

export interface Shape {
  readonly vertices: number[];
  readonly indices: number[];
}

/** The sides of a prism, or of a pyramid if `top` is 0. */
export function prism(sides: number, top: number): Shape {
  const shape: Shape = { vertices: [], indices: [] };
  for (let side = 0; side <= sides; side++) {
    const angle = (2 * Math.PI * side) / sides;
    const [x, z] = [Math.cos(angle), Math.sin(angle)];
    shape.vertices.push(x, -1, z, side, 0, x * top, 1, z * top, side, 1);
    if (side < sides) shape.indices.push(...[0, 1, 2, 2, 1, 3].map((corner) => 2 * side + corner));
  }
  return shape;
}

/** The pixels of a 2 by 2 checkerboard of one colour and white. */
export function checkerboard(red: number, green: number, blue: number): Uint8Array {
  const [colour, white] = [
    [red, green, blue, 255],
    [255, 255, 255, 255],
  ];
  return Uint8Array.from([colour, white, white, colour].flat());
}
