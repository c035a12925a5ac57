// Package scan keeps files from an agent until a virus scanner has cleared them.
//
// [Sniff] and [Decode] tell what a reply's bytes really are. A [Quarantine]
// holds a file on disk, has a [Scanner] look at it, and opens it only once it
// is [Clean]: "could not scan" is never "clean". [Clamd] is the scanner.
//
// Several processes may share one quarantine folder and its [Records].
// Replicas on several machines share the Records and a [Shared].
package scan
