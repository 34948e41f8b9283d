package transforms_test

import (
	"math"
	"testing"

	"github.com/go-gl/mathgl/mgl64"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/relations"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// An oracle is what the test needs of a dimension. It treats the plane as a slice of space.
type oracle[T, V, R any] struct {
	draw   func(*rapid.T) T
	matrix func(T) mgl64.Mat4
	parts  func(T) (position V, rotation R)
	turned func(T, R) T
	facing int // the column that a thing faces along
}

// drawAngle favours quarter turns, which cause no shear, and eighths, whose shears can cancel.
func drawAngle(t *rapid.T) float64 {
	return float64(rapid.IntRange(-4, 4).Draw(t, "turns")) * rapid.SampledFrom([]float64{math.Pi / 2, math.Pi / 2, math.Pi / 4, 0.7}).Draw(t, "by")
}

func widened(m mgl64.Mat3) mgl64.Mat4 {
	return mgl64.Mat4{m[0], m[1], 0, 0, m[3], m[4], 0, 0, 0, 0, 1, 0, m[6], m[7], 0, 1}
}

func sheared(m mgl64.Mat4) bool {
	x, y, z := m.Mat3().Cols()
	x, y, z = x.Normalize(), y.Normalize(), z.Normalize()
	return max(math.Abs(x.Dot(y)), math.Abs(y.Dot(z)), math.Abs(z.Dot(x))) > 1e-11
}

func TestEveryOperationAgreesWithMatrices2D(t *testing.T) {
	agreesWithMatrices(t, transforms.Of2D, func(w transforms.World2D) mgl64.Mat4 { return widened(w.Matrix()) }, oracle[flat, vec2, float64]{
		draw: func(t *rapid.T) flat {
			return flat{Position: drawVec2(t), Rotation: drawAngle(t), Scale: vec2{factor(t), factor(t)}}
		},
		matrix: func(f flat) mgl64.Mat4 { return widened(matrixOfFlat(f)) },
		parts:  func(f flat) (vec2, float64) { return f.Position, f.Rotation },
		turned: func(f flat, r float64) flat { return flat{Position: f.Position, Rotation: r, Scale: f.Scale} },
	})
}

func TestEveryOperationAgreesWithMatrices3D(t *testing.T) {
	agreesWithMatrices(t, transforms.Of3D, transforms.World3D.Matrix, oracle[deep, vec3, mgl64.Quat]{
		draw: func(t *rapid.T) deep {
			rotation := mgl64.AnglesToQuat(drawAngle(t), drawAngle(t), drawAngle(t), mgl64.XYZ)
			return deep{Position: drawVec3(t), Rotation: rotation, Scale: vec3{factor(t), factor(t), factor(t)}}
		},
		matrix: matrixOfDeep,
		parts:  func(d deep) (vec3, mgl64.Quat) { return d.Position, d.Rotation },
		turned: func(d deep, r mgl64.Quat) deep { return deep{Position: d.Position, Rotation: r, Scale: d.Scale} },
		facing: 2,
	})
}

func agreesWithMatrices[T transforms.Local[T, W, V, R], W transforms.World[T, W], V transforms.Vec, R any](
	t *testing.T, of func(*database.DB) *transforms.Space[T, W, V, R], matrixOf func(W) mgl64.Mat4, o oracle[T, V, R],
) {
	rapid.Check(t, func(t *rapid.T) {
		db := database.New()
		space, tree, keys := of(db), relations.HierarchyOf(db), []core.Key{{}}
		for range 4 {
			keys = append(keys, db.Spawn(space.Local().Of(o.draw(t)), tree.Under(rapid.SampledFrom(keys).Draw(t, "parent"))))
		}
		var product func(core.Key) mgl64.Mat4
		product = func(key core.Key) mgl64.Mat4 {
			local, _ := space.Local().Get(key)
			if parent, ok := tree.Parent(key); ok {
				return product(parent).Mul4(o.matrix(local))
			}
			return o.matrix(local)
		}
		// has checks that an entity has a transform in the world, as far as shear allows.
		has := func(key core.Key, want T) {
			got, m := product(key), o.matrix(want)
			if !sheared(got) {
				near(t, m, got)
			}
			near(t, m.Col(3).Vec3(), got.Col(3).Vec3())
			near(t, m.Col(o.facing).Vec3(), got.Col(o.facing).Vec3())
			require.InEpsilon(t, m.Det(), got.Det(), 1e-9)
			read, _ := space.Kine(key).Transform()
			near(t, m, o.matrix(read))
		}
		for range 4 {
			key, want := rapid.SampledFrom(keys[1:]).Draw(t, "key"), o.draw(t)
			kine := space.Kine(key)
			before, _ := kine.Transform()
			switch position, rotation := o.parts(want); rapid.IntRange(0, 4).Draw(t, "operation") {
			case 0:
				require.True(t, kine.SetTransform(want))
				has(key, want)
			case 1:
				basis := product(key).Mat3()
				require.True(t, kine.SetPosition(position))
				near(t, basis, product(key).Mat3())
				near(t, o.matrix(want).Col(3).Vec3(), product(key).Col(3).Vec3())
			case 2:
				require.True(t, kine.SetRotation(rotation))
				has(key, o.turned(before, rotation))
			case 3:
				if err := space.Reparent(key, rapid.SampledFrom(keys).Draw(t, "parent")); err != nil {
					require.ErrorIs(t, err, relations.ErrCycle)
				}
				has(key, before)
			case 4:
				sent := make([]T, len(keys))
				for i := len(keys) - 1; i > 0; i-- {
					sent[i] = o.draw(t)
					require.NoError(t, space.Queue().Push(keys[i], 0, sent[i]))
				}
				space.Queue().Apply()
				for i := 1; i < len(keys); i++ {
					has(keys[i], sent[i])
				}
			}
			db.Settle()
			for _, key := range keys[1:] {
				w, _ := space.World().Get(key)
				near(t, product(key), matrixOf(w))
				has(key, w.Transform())
			}
		}
	})
}

func TestAQuarterTurnBeneathAStretchedOrFlatParent(t *testing.T) {
	for _, stretch := range []vec3{{4, 1, 1}, {-4, 1, 2}, {4, 0, 1}, {0, 4, 1}, {4, 1, 0}, {0, 4, 0}} {
		db := database.New()
		plane, space := transforms.Of2D(db), transforms.Of3D(db)
		spawn := func(angle float64, scale vec3, parent core.Key) core.Key {
			return db.Spawn(relations.HierarchyOf(db).Under(parent),
				plane.Local().Of(flat{Rotation: angle, Scale: scale.Vec2()}),
				space.Local().Of(deep{Rotation: mgl64.QuatRotate(angle, vec3{0, 0, 1}), Scale: scale}))
		}
		deck := spawn(0, stretch, core.Key{})
		w2, _ := plane.Kine(spawn(math.Pi/2, vec3{}, deck)).World()
		near(t, w2.Matrix(), matrixOfFlat(w2.Transform()))
		w3, _ := space.Kine(spawn(math.Pi/2, vec3{}, deck)).World()
		near(t, w3.Matrix(), matrixOfDeep(w3.Transform()))

		box := spawn(math.Pi/2, vec3{}, core.Key{})
		if before, _ := space.Kine(box).World(); stretch[0]*stretch[1]*stretch[2] != 0 {
			require.NoError(t, space.Reparent(box, deck))
			after, _ := space.Kine(box).World()
			near(t, before.Matrix(), after.Matrix())
		} else {
			require.ErrorIs(t, space.Reparent(box, spawn(1, vec3{}, deck)), transforms.ErrFlat)
		}
	}
}
