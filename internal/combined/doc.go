// Package combined holds tests of the plugins working together. One seeded
// simulation uses batches, reactive systems, computeds, views, relations,
// transforms and the timeline at once, each feeding the others, and must come out
// the same when it is observed, rewound or restored.
package combined
