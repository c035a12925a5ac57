# Agents work only while somebody is there to watch. This reads the clock, so
# the team's decisions at the request stage are not cached. A stream or a
# WebSocket that is already open stays open.
package postern

office := {"zone": "Europe/Berlin", "opens": 8, "closes": 18}

deny contains {
	"code": "outside_office_hours",
	"message": sprintf("agents work from %d:00 to %d:00 on weekdays, %s time", [office.opens, office.closes, office.zone]),
} if {
	input.stage == "request"
	not office_is_open
}

office_is_open if {
	now := [time.now_ns(), office.zone]
	not time.weekday(now) in {"Saturday", "Sunday"}
	[hour, _, _] := time.clock(now)
	hour >= office.opens
	hour < office.closes
}
