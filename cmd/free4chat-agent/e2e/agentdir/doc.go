// Package agentdir tests agent directories through the built binary: over
// gRPC, from the command line and in a Room.
package agentdir
