package office_hours_test

import data.postern

refused_at(moment) if {
	now := time.parse_rfc3339_ns(moment)
	some found in postern.deny with input as {"stage": "request"} with time.now_ns as now
	found.code == "outside_office_hours"
}

test_opens_at_eight if {
	refused_at("2026-01-14T07:59:59+01:00")
	not refused_at("2026-01-14T08:00:00+01:00")
}

test_closes_at_six if {
	not refused_at("2026-01-14T17:59:59+01:00")
	refused_at("2026-01-14T18:00:00+01:00")
}

test_follows_summer_time if {
	refused_at("2026-01-14T06:30:00Z")
	not refused_at("2026-07-15T06:30:00Z")
}

test_closed_at_the_weekend if refused_at("2026-01-17T12:00:00+01:00")
