// Package fxguide holds the code of docs/fx.md as a test.
package fxguide
