// Package deploy holds the files that run Postern as a service, and their tests.
package deploy
