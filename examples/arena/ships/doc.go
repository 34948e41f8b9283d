// Package ships flies ships. A ship does as its [Helm] says, and does not care
// whether a person or a bot holds it.
package ships
