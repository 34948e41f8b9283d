// Package bolt is the embedded store of commit logs. It keeps any number of worlds in one file, with
// go.etcd.io/bbolt, and needs nothing installed:
//
//	commits.Plugin(bolt.File("saves/worlds.db"))
//
// bbolt maps its file into memory, so on a 32-bit system the file may have at most 2 GiB, and in WebAssembly
// the store does not open.
package bolt
