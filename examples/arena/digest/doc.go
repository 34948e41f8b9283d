// Package digest sums up a world, so that two runs can be compared bit for bit.
package digest
