package replication

// ClientCount returns how many clients are connected. Those that are [Dropped], and may
// come back, are not among them.
func (s *Server) ClientCount() int {
	count := 0
	for _, session := range s.seats {
		if session != nil && session.conn != nil {
			count++
		}
	}
	return count
}
