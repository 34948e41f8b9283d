package unfused

import "math"

// Sincos is [math.Sincos]. Beyond a million radians, its error grows to that of rounding x itself.
func Sincos(x float64) (sin, cos float64) {
	// A quarter turn in three parts. The first two have 33 bits, so their multiples are exact.
	const (
		high   = 0x1.921fb544p0
		middle = 0x1.0b4611a6p-34
		low    = math.Pi/2 - high - middle
		whole  = 3 << 51 // adding it rounds to a whole number, which is then in the low bits
	)
	if x == 0 {
		return x, 1
	}
	if !(math.Abs(x) < 1<<20) {
		x = math.Remainder(x, 2*math.Pi)
	}
	shifted := Mul(x, 2/math.Pi) + whole
	quarters := shifted - whole
	r := x - Mul(quarters, high) - Mul(quarters, middle) - Mul(quarters, low)

	// These are the Taylor series. Terms are summed in pairs, which a processor does side by side.
	r2 := Mul(r, r)
	r4 := Mul(r2, r2)
	r8 := Mul(r4, r4)
	odd := line(line(line(-1./6, 1./120, r2), line(-1./5040, 1./362880, r2), r4),
		line(line(-1./39916800, 1./6227020800, r2), line(-1./1307674368000, 1./355687428096000, r2), r4), r8)
	even := line(line(line(1./24, -1./720, r2), line(1./40320, -1./3628800, r2), r4),
		line(line(1./479001600, -1./87178291200, r2), 1./20922789888000, r4), r8)
	sin, cos = line(r, Mul(r, r2), odd), 1-line(Mul(r2, 0.5), -r4, even)

	quadrant := math.Float64bits(shifted)
	if quadrant&1 != 0 {
		sin, cos = cos, -sin
	}
	if quadrant&2 != 0 {
		return -sin, -cos
	}
	return sin, cos
}

func line(a, b, x float64) float64 { return a + float64(b*x) }

// Atan2 is [math.Atan2].
func Atan2(y, x float64) float64 {
	across, along := math.Abs(y), math.Abs(x)
	var angle float64
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return math.NaN()
	case across == 0:
	case across == along: // they may be infinite
		angle = math.Pi / 4
	case across < along:
		angle = atan(across / along)
	default:
		angle = math.Pi/2 - atan(along/across)
	}
	if math.Signbit(x) {
		angle = math.Pi - angle
	}
	return math.Copysign(angle, y)
}

// atanOfQuarters has the arc tangents of 0, 1/4, 2/4, 3/4 and 1.
var atanOfQuarters = [...]float64{0, 0.24497866312686415417, 0.46364760900080611621, 0.64350110879328438680, math.Pi / 4}

// atan takes t from 0 to 1. It adds the angle of the nearest quarter to the Taylor series of the rest.
func atan(t float64) float64 {
	quarters := int(line(0.5, t, 4))
	nearest := Mul(float64(quarters), 0.25)
	u := (t - nearest) / line(1, t, nearest)
	u2 := Mul(u, u)
	u4 := Mul(u2, u2)
	series := line(line(line(-1./3, 1./5, u2), line(-1./7, 1./9, u2), u4),
		line(line(-1./11, 1./13, u2), line(-1./15, 1./17, u2), u4), Mul(u4, u4))
	return atanOfQuarters[quarters] + line(u, Mul(u, u2), series)
}
