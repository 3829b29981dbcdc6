package auth

// RequirePayloadSearch returns an error unless the principal may select events by a tag or by a text in their data.
// That needs the right [ReadPayloads], even in a request that has asked to be shown no payloads.
func (p *Principal) RequirePayloadSearch() error {
	searcher := *p
	searcher.payloadsWithheld = false
	return searcher.Require(ReadPayloads)
}
