import { BFLOAT16, BIGINT64, type ElementInfo } from '../core/element-types.js';

/**
 * `convert`, from one type's bits to another's, with JavaScript's results. WGSL's own casts clamp,
 * round as they please and flush subnormals, so this decodes to a `Real` and encodes from it with
 * integer operations alone.
 */
export function conversion(from: ElementInfo, to: ElementInfo): string {
  const direct = shortcut(from, to);
  return /* wgsl */ `
${direct ? '' : REALS}
${direct?.includes('float32To') ? FROM_FLOAT32 : ''}

fn convert(bits: vec2u) -> vec2u {
  return ${direct ?? encoder(to, decoder(from))};
}
`;
}

function shortcut(from: ElementInfo, to: ElementInfo): string | undefined {
  if (from === to || (from.kind === 'bigint' && to.kind === 'bigint')) return 'bits';
  if (from.kind === 'bigint' || to.kind === 'bigint') return undefined;
  if (from.name === 'Float32Array' && to.kind !== 'float') {
    return `vec2u(${to.kind === 'clamped' ? 'float32ToClamped' : 'float32ToInteger'}(bits.x), 0)`;
  }
  if (from === BFLOAT16 && to.name === 'Float32Array') return 'vec2u(bits.x << 16, 0)';
  if (from.kind === 'float') return undefined;
  if (to.kind === 'signed' || to.kind === 'unsigned') return `vec2u(${extended(from)}, 0)`;
  // Every 8- and 16-bit integer is an f32 exactly, so the cast has nothing to round.
  if (to.name === 'Float32Array' && from.size <= 2) {
    return `vec2u(bitcast<u32>(f32(bitcast<i32>(${extended(from)}))), 0)`;
  }
  return undefined;
}

/** An integer's bits, extended to 32. */
function extended({ kind, size }: ElementInfo): string {
  const spare = 32 - 8 * size;
  return kind === 'signed'
    ? `bitcast<u32>(bitcast<i32>(bits.x << ${spare}) >> ${spare})`
    : 'bits.x';
}

/** The widths of the exponent and the fraction of the floats that fit in a word. */
function fieldsOf(type: ElementInfo): string {
  if (type === BFLOAT16) return '8, 7';
  return type.size === 2 ? '5, 10' : '8, 23';
}

function decoder(type: ElementInfo): string {
  if (type.kind === 'bigint') return `decodeBigInt(bits, ${type === BIGINT64})`;
  if (type.kind !== 'float') return `decodeInteger(${extended(type)}, ${type.kind === 'signed'})`;
  return type.size === 8 ? 'decodeFloat64(bits)' : `decodeFloat(bits.x, ${fieldsOf(type)})`;
}

function encoder(type: ElementInfo, real: string): string {
  if (type.kind === 'bigint') return `encodeBigInt(${real})`;
  if (type.kind === 'clamped') return `vec2u(encodeClamped(${real}), 0)`;
  if (type.kind !== 'float') return `vec2u(encodeInteger(${real}), 0)`;
  if (type.size === 8) return `encodeFloat64(${real})`;
  return `vec2u(encodeFloat(${real}, ${fieldsOf(type)}), 0)`;
}

/** The commonest narrowing conversions, which the general way would leave short of memory's speed. */
const FROM_FLOAT32 = /* wgsl */ `
// Truncates and wraps, as JavaScript's ToInt32 does. NaN and the infinities shift out to 0.
fn float32ToInteger(bits: u32) -> u32 {
  let exponent = (bits >> 23) & 0xff;
  let significand = (bits << 8) | 0x80000000u;
  let small = select(0, significand >> (158 - exponent), exponent >= 127);
  let large = select(0, significand << (exponent - 158), exponent < 190);
  let magnitude = select(large, small, exponent <= 158);
  return select(magnitude, 0 - magnitude, bits >= 0x80000000u);
}

// As integers, NaNs and negative numbers lie above infinity. WGSL's round() takes ties to even.
fn float32ToClamped(bits: u32) -> u32 {
  let clamped = select(min(bits, 0x437f0000), 0, bits > 0x7f800000);
  return u32(round(bitcast<f32>(clamped)));
}
`;

const REALS = /* wgsl */ `
// The value is high.low * 2^(exponent - 31), and the top bit of high is set.
struct Real { sign: u32, exponent: i32, high: u32, low: u32 }

const ZERO = -9999;
const INFINITE = 9998;
const NAN = 9999;
const TOP = 0x80000000u;

// magnitude * 2^scale
fn scaled(sign: u32, magnitude: u32, scale: i32) -> Real {
  if magnitude == 0 { return Real(sign, ZERO, 0, 0); }
  let zeros = countLeadingZeros(magnitude);
  return Real(sign, scale + 31 - i32(zeros), magnitude << zeros, 0);
}

fn decodeInteger(bits: u32, isSigned: bool) -> Real {
  let negative = isSigned && bits >= TOP;
  return scaled(u32(negative), select(bits, 0 - bits, negative), 0);
}

fn negated(bits: vec2u) -> vec2u {
  return vec2u(0 - bits.x, ~bits.y + u32(bits.x == 0));
}

// Shifts of 64 bits, by less than 64. A shift by 32 takes two steps, since WGSL takes it as 0.
fn shiftedUp(bits: vec2u, by: u32) -> vec2u {
  if by >= 32 { return vec2u(0, bits.x << (by - 32)); }
  return vec2u(bits.x << by, (bits.y << by) | ((bits.x >> 1) >> (31 - by)));
}

fn shiftedDown(bits: vec2u, by: u32) -> vec2u {
  if by >= 32 { return vec2u(bits.y >> (by - 32), 0); }
  return vec2u((bits.x >> by) | ((bits.y << 1) << (31 - by)), bits.y >> by);
}

// As Number() does, this rounds to 53 bits, with ties to even.
fn decodeBigInt(bits: vec2u, isSigned: bool) -> Real {
  let negative = isSigned && bits.y >= TOP;
  let magnitude = select(bits, negated(bits), negative);
  if magnitude.y == 0 { return scaled(u32(negative), magnitude.x, 0); }
  let zeros = countLeadingZeros(magnitude.y);
  let exact = shiftedUp(magnitude, zeros);
  let low = (exact.x + 0x3ff + ((exact.x >> 11) & 1)) & 0xfffff800;
  let high = exact.y + u32(low < (exact.x & 0xfffff800));
  if high == 0 { return Real(u32(negative), 64 - i32(zeros), TOP, 0); }
  return Real(u32(negative), 63 - i32(zeros), high, low);
}

// Truncates, and wraps to 64 bits.
fn encodeBigInt(real: Real) -> vec2u {
  if real.exponent < 0 || real.exponent > 126 { return vec2u(); }
  let bits = vec2u(real.low, real.high);
  var magnitude: vec2u;
  if real.exponent < 63 {
    magnitude = shiftedDown(bits, u32(63 - real.exponent));
  } else {
    magnitude = shiftedUp(bits, u32(real.exponent - 63));
  }
  return select(magnitude, negated(magnitude), real.sign == 1);
}

fn decodeFloat(bits: u32, exponentBits: u32, fractionBits: u32) -> Real {
  let sign = bits >> (exponentBits + fractionBits);
  let ones = (1u << exponentBits) - 1;
  let field = (bits >> fractionBits) & ones;
  let fraction = bits & ((1u << fractionBits) - 1);
  let bias = i32(ones / 2);
  if field == ones { return Real(sign, select(NAN, INFINITE, fraction == 0), 0, 0); }
  if field == 0 { return scaled(sign, fraction, 1 - bias - i32(fractionBits)); }
  return Real(sign, i32(field) - bias, TOP | (fraction << (31 - fractionBits)), 0);
}

// A subnormal is taken for a normal number: either rounds to zero in every other type.
fn decodeFloat64(bits: vec2u) -> Real {
  let field = (bits.y >> 20) & 0x7ff;
  let special = select(NAN, INFINITE, ((bits.y << 12) | bits.x) == 0);
  let exponent = select(i32(field) - 1023, special, field == 0x7ff);
  return Real(bits.y >> 31, exponent, TOP | (bits.y << 11) | (bits.x >> 21), bits.x << 11);
}

// high.low / 2^shift to the nearest, ties to even, for a shift of at least 1.
fn rounded(real: Real, shift: u32) -> u32 {
  if shift > 32 { return 0; }
  let kept = (real.high >> 1) >> (shift - 1);
  let dropped = (real.high << (32 - shift)) | u32(real.low != 0);
  return kept + u32(dropped > TOP - (kept & 1));
}

// Truncates and wraps, as JavaScript's ToInt32 does.
fn encodeInteger(real: Real) -> u32 {
  if real.exponent < 0 || real.exponent > 94 { return 0; }
  let exponent = u32(real.exponent);
  var magnitude: u32;
  if exponent < 32 {
    magnitude = real.high >> (31 - exponent);
  } else if exponent < 63 {
    magnitude = (real.high << (exponent - 31)) | (real.low >> (63 - exponent));
  } else {
    magnitude = real.low << (exponent - 63);
  }
  return select(magnitude, 0 - magnitude, real.sign == 1);
}

fn encodeClamped(real: Real) -> u32 {
  if real.sign == 1 || real.exponent == NAN { return 0; }
  if real.exponent > 7 { return 255; }
  return min(rounded(real, u32(31 - real.exponent)), 255);
}

fn encodeFloat(real: Real, exponentBits: u32, fractionBits: u32) -> u32 {
  let sign = real.sign << (exponentBits + fractionBits);
  let ones = (1u << exponentBits) - 1;
  let field = real.exponent + i32(ones / 2);
  if field >= i32(ones) {
    return sign | (ones << fractionBits) | (u32(real.exponent == NAN) << (fractionBits - 1));
  }
  // Adding carries the leading bit into the exponent, and with it any overflow from rounding.
  let significand = rounded(real, 31 - fractionBits + u32(max(1 - field, 0)));
  return sign | ((u32(max(field - 1, 0)) << fractionBits) + significand);
}

fn encodeFloat64(real: Real) -> vec2u {
  let sign = real.sign << 31;
  if real.exponent == ZERO { return vec2u(0, sign); }
  if real.exponent >= INFINITE {
    return vec2u(0, sign | 0x7ff00000 | (u32(real.exponent == NAN) << 19));
  }
  let fraction = real.high << 1;
  let low = (real.high << 21) | (real.low >> 11);
  return vec2u(low, sign | (u32(real.exponent + 1023) << 20) | (fraction >> 12));
}
`;
