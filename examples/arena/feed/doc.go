// Package feed turns what happens in the world into lines of news, for the page
// and the log. It works off the loop, with RxGo operators, so it can neither
// slow the simulation nor alter it.
package feed
