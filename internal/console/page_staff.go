package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// staffPage lists the people who have signed in through single sign-on.
type staffPage struct {
	Members []*service.StaffMember
}

func (staffPage) templateName() string { return "staff" }

func showStaff(v *visit) error {
	members, err := v.Staff.List(v.ctx, v.caller, v.cursor(), pageSize)
	if err != nil {
		return err
	}

	setPager(v, members, func(member *service.StaffMember) string { return member.ID })
	return v.render(staffPage{Members: members.Items})
}

// CanRestore reports whether the visitor has every right that the given person would get back.
func (p *view) CanRestore(member *service.StaffMember) bool {
	restored := p.visit.OperatorKeys.Roles().ForRestoredStaff(member.StaffMember)
	return p.visit.caller.CheckGrant(restored) == nil
}

func restoreStaffMember(v *visit) error {
	if _, err := v.Staff.Restore(v.ctx, v.caller, v.staffID()); err != nil {
		return err
	}
	return v.redirectDone(v.root+"/staff", "restored")
}

// offboardPage lists everything that off-boarding a person would end, and has the button that off-boards them.
type offboardPage struct {
	Plan *service.Offboarding
}

func (offboardPage) templateName() string { return "offboard" }

// offboardKeyTable is the data of one table of keys on the off-boarding page.
type offboardKeyTable struct {
	Page *view
	Keys []*hook.Key
}

// KeyTable returns the data for a table of the given keys.
func (offboardPage) KeyTable(page *view, keys []*hook.Key) offboardKeyTable {
	return offboardKeyTable{Page: page, Keys: keys}
}

func showOffboarding(v *visit) error {
	plan, err := v.Staff.PlanOffboarding(v.ctx, v.caller, v.staffID())
	if err != nil {
		return err
	}
	return v.render(offboardPage{Plan: plan})
}

func offboardStaffMember(v *visit) error {
	ended, err := v.Staff.Offboard(v.ctx, v.caller, v.staffID())
	if err != nil {
		return err
	}
	return v.redirectWith(v.root+"/staff", outcome{Done: "offboarded", Count: len(ended.Keys)})
}
