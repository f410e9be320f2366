package engine

import (
	"strings"

	"cistern/snapshot/wire"
)

// A FUNCTION DUMP payload is the SHA-1 digest of the rest, this mark, and the libraries' sources.
const librariesMark = "cistern functions 1\n"

func dumpLibraries(sources []string) string {
	body := wire.View(wire.Append([]byte(librariesMark), func(c *wire.Coder) { wire.Slice(c, &sources, wire.String) }))
	return sha1Hex(body) + body
}

func restoreLibraries(payload string) (sources []string) {
	digest, body, found := strings.Cut(payload, librariesMark)
	require(found && digest == sha1Hex(payload[len(digest):]), errBadPayload)
	require(wire.Decode([]byte(body), func(c *wire.Coder) { wire.Slice(c, &sources, wire.String) }) == nil, errBadPayload)
	return sources
}
