// Package ships flies ships. A ship does as its [Helm] says, and does not care
// whether a person or a bot holds it.
//
// A ship is placed by a transform, and its turrets are its children: they go
// where it goes, and are destroyed with it, with no code here for either.
package ships
