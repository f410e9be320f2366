// Package record is the data model that the engine and the snapshots share.
//
// A key's value is a type, two times, a string of data and up to six trees. A
// tree is a sequence of items with access by rank and, if its user keeps it
// sorted, by key. A small tree lies inside its value. A large one is a list of
// links (a fence, a count) to pages, which are stored like values under keys of
// their own and loaded on demand. Every Redis type is built from these parts;
// this package knows none of them.
//
// Every change is an effect: one operation, from a small closed vocabulary,
// on one value or page. A DB appends effects to its log, and
//
//	a value = its records in the Base, oldest first, then its effects in the log.
//
// Hydrated values only memoize that sum. So undoing a batch, catching up with
// another process and making room in memory are all the same act: forget the
// values concerned. One function, value.apply, gives an operation its meaning,
// whether a command, a replay or a merge is asking.
//
// A DB is not safe for concurrent use. When its Base cannot be read, a method
// panics with a Failure, and the caller rolls back to a Mark.
package record
