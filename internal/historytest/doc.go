// Package historytest holds property tests of rewinding and restoring a database,
// with groups and subscribers following.
package historytest
