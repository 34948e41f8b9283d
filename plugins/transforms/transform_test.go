package transforms_test

import (
	"math"
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// number draws quarters, so that ties and cell boundaries are common.
func number(t *rapid.T) float64 { return float64(rapid.IntRange(-40, 40).Draw(t, "quarters")) / 4 }

func factor(t *rapid.T) float64 {
	return rapid.SampledFrom([]float64{1, -1, 2, 0.5, -1.5}).Draw(t, "factor")
}

func drawVec2(t *rapid.T) vec2 { return vec2{number(t), number(t)} }

func drawVec3(t *rapid.T) vec3 { return vec3{number(t), number(t), number(t)} }

func drawFlat(t *rapid.T) flat {
	return flat{Position: drawVec2(t), Rotation: number(t), Scale: vec2{factor(t), factor(t)}}
}

func drawDeep(t *rapid.T) deep {
	rotation := mgl64.AnglesToQuat(number(t), number(t), number(t), mgl64.XYZ)
	return deep{Position: drawVec3(t), Rotation: rotation, Scale: vec3{factor(t), factor(t), factor(t)}}
}

// The matrices of mgl64 are the oracle.

func matrixOfFlat(t flat) mgl64.Mat3 {
	return mgl64.Translate2D(t.Position.Elem()).Mul3(mgl64.HomogRotate2D(t.Rotation)).Mul3(mgl64.Scale2D(t.Scale.Elem()))
}

func matrixOfDeep(t deep) mgl64.Mat4 {
	return mgl64.Translate3D(t.Position.Elem()).Mul4(t.Rotation.Mat4()).Mul4(mgl64.Scale3D(t.Scale.Elem()))
}

func TestTheZeroTransformDoesNothing(t *testing.T) {
	assert.Equal(t, mgl64.Ident3(), flat{}.World().Matrix())
	assert.Equal(t, mgl64.Ident4(), deep{}.World().Matrix())
	assert.Equal(t, vec2{1, 0}, flat{}.Direction())
	assert.Equal(t, vec3{0, 0, -1}, deep{}.Direction())
	assert.Equal(t, mgl64.Ident4(), deep{Rotation: mgl64.Quat{W: 5}}.World().Matrix())
}

func TestConversionsAgreeWithMatrices(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, p := drawFlat(t), drawVec2(t)
		near(t, matrixOfFlat(f), f.World().Matrix())
		near(t, matrixOfFlat(f).Mul3x1(p.Vec3(1)).Vec2(), f.World().ToWorld(p))
		near(t, matrixOfFlat(f).Mul3x1(p.Vec3(0)).Vec2(), f.World().VectorToWorld(p))
		near(t, f.World().VectorToWorld(vec2{1, 0}).Normalize(), f.Direction())
		back, ok := f.World().ToLocal(f.World().ToWorld(p))
		require.True(t, ok)
		near(t, p, back)
		back, ok = f.World().VectorToLocal(f.World().VectorToWorld(p))
		require.True(t, ok)
		near(t, p, back)

		d, q := drawDeep(t), drawVec3(t)
		near(t, matrixOfDeep(d), d.World().Matrix())
		near(t, matrixOfDeep(d).Mul4x1(q.Vec4(1)).Vec3(), d.World().ToWorld(q))
		near(t, matrixOfDeep(d).Mul4x1(q.Vec4(0)).Vec3(), d.World().VectorToWorld(q))
		near(t, d.World().VectorToWorld(vec3{0, 0, -1}).Normalize(), d.Direction())
		again, ok := d.World().ToLocal(d.World().ToWorld(q))
		require.True(t, ok)
		near(t, q, again)
		again, ok = d.World().VectorToLocal(d.World().VectorToWorld(q))
		require.True(t, ok)
		near(t, q, again)
	})
}

func TestOnlyAFlattenedTransformHasNoInverse(t *testing.T) {
	_, ok := flat{Rotation: 1, Scale: vec2{1, 0}}.World().ToLocal(vec2{1, 1})
	assert.False(t, ok)
	_, ok = deep{Scale: vec3{1, 0, 1}}.World().ToLocal(vec3{1, 1, 1})
	assert.False(t, ok)
	p, ok := deep{Scale: vec3{1e-9, 1e-9, 1e-9}}.World().ToLocal(vec3{1, 2, 3})
	assert.True(t, ok)
	near(t, vec3{1e9, 2e9, 3e9}, p)
}

func TestLookAtFacesTheTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if f, target := drawFlat(t), drawVec2(t); target != f.Position {
			near(t, target.Sub(f.Position).Normalize(), f.LookAt(target).Direction())
		}
		if d, target, up := drawDeep(t), drawVec3(t), drawVec3(t); target != d.Position {
			d, way := d.LookAt(target, up), target.Sub(d.Position).Normalize()
			near(t, way, d.Direction())
			if top := up.Sub(way.Mul(up.Dot(way))); top.Len() > 1e-3 {
				near(t, top.Normalize(), d.World().VectorToWorld(vec3{0, 1, 0}).Normalize())
			}
		}
	})
}

func TestLookAtWithNothingToGoBy(t *testing.T) {
	f := flat{Position: vec2{1, 1}, Rotation: 2}
	assert.Equal(t, f, f.LookAt(f.Position))
	d := deep{Position: vec3{1, 1, 1}, Rotation: mgl64.QuatRotate(1, vec3{1, 0, 0})}
	assert.Equal(t, d, d.LookAt(d.Position, vec3{0, 1, 0}))
	for _, way := range []vec3{{1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}} {
		near(t, way, deep{}.LookAt(way, way).Direction())
		near(t, way, deep{}.LookAt(way, vec3{}).Direction())
	}
}

func TestRotationAndScaleAreExactBeneathAMirror(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		even := func(scale []float64) {
			for axis := range scale {
				scale[axis] = math.Copysign(2, scale[axis])
			}
		}
		db, f, d := database.New(), drawFlat(t), drawDeep(t)
		plane, space := transforms.Of2D(db), transforms.Of3D(db)
		even(f.Scale[:])
		even(d.Scale[:])
		parent := db.Spawn(plane.Local().Of(f), space.Local().Of(d))
		child := db.Spawn(plane.Local().Of(drawFlat(t)), space.Local().Of(drawDeep(t)), relations.HierarchyOf(db).Under(parent))
		w2, _ := plane.Kine(child).World()
		near(t, w2.Matrix(), matrixOfFlat(w2.Transform()))
		w3, _ := space.Kine(child).World()
		near(t, w3.Matrix(), matrixOfDeep(w3.Transform()))
	})
}
