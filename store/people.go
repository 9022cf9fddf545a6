package store

import (
	"errors"

	"stoker/internal/access"
)

// links is a derived column: the principals at the far end of a principal's memberships.
func links(near, far string) string {
	return `(SELECT json_group_array(json_object('id', other.id, 'kind', other.kind, 'name', other.name, 'display_name', other.display_name,
			'from_provider', json(iif(from_provider, 'true', 'false'))) ORDER BY other.name)
		FROM memberships JOIN principals other ON other.id = ` + far + ` WHERE ` + near + ` = principals.id)`
}

func refColumns(r *access.Ref) []column {
	return []column{{"id", &r.ID}, {"kind", &r.Kind}, {"name", &r.Name}, {"display_name", &r.DisplayName}}
}

var refs = table[access.Ref]{"principals", refColumns}

var principals = table[access.Principal]{"principals", func(p *access.Principal) []column {
	return append(refColumns(&p.Ref), []column{
		{"external_id", &p.ExternalID}, {"active", &p.Active}, {"deleted", &p.Deleted}, {"entitlements", document{&p.Entitlements}},
		{"issuer", &p.Issuer}, {"subject", &p.Subject}, {"signed_in_at", millis{&p.SignedInAt}},
		{links("member_id", "group_id"), document{&p.Groups}}, {links("group_id", "member_id"), document{&p.Members}},
	}...)
}}

// Principal returns a user, group or service principal.
func (tx *Tx) Principal(id int64) (access.Principal, error) {
	return principals.one(tx, "WHERE id = ? AND NOT deleted", id)
}

// Named finds a principal by name, in any case. Of the kinds given, an earlier one wins.
func (tx *Tx) Named(name string, kinds ...access.PrincipalKind) (access.Ref, error) {
	return refs.one(tx, "JOIN json_each(?) kinds ON kinds.value = kind WHERE name = ? AND NOT deleted ORDER BY kinds.key", document{kinds}, name)
}

// Identified returns the user who has this identity at an OpenID provider.
func (tx *Tx) Identified(issuer, subject string) (access.Principal, error) {
	return principals.one(tx, "WHERE issuer = ? AND issuer != '' AND subject = ? AND NOT deleted", issuer, subject)
}

// Refs returns the principals with these ids, or with nil all, by kind and name.
func (tx *Tx) Refs(ids []int64) ([]access.Ref, error) {
	var c conditions
	c.add("NOT deleted")
	c.addIf(ids != nil, "id IN (SELECT value FROM json_each(?))", document{ids})
	return refs.list(tx, c.where()+"ORDER BY kind, name", c.args...)
}

// Principals returns a page of the principals that match, by name, and how many match in all.
func (tx *Tx) Principals(f access.PrincipalFilter) ([]access.Principal, int, error) {
	var c conditions
	c.add("NOT deleted AND kind = ?", f.Kind)
	c.addIf(f.ID != nil, "id = ?", f.ID)
	c.addIf(f.Name != nil, "name = ?", f.Name)
	c.addIf(f.DisplayName != nil, "iif(display_name = '', name, display_name) = ? COLLATE NOCASE", f.DisplayName)
	c.addIf(f.ExternalID != nil, "external_id = ?", f.ExternalID)
	c.addIf(f.Active != nil, "active = ?", f.Active)
	c.addIf(f.Search != "", "instr(fold(name || ' ' || display_name), ?)", fold(f.Search))
	total, countErr := scalar[int](tx, "SELECT count(*) FROM principals "+c.where(), c.args...)
	page, err := principals.page(tx, c, "iif(kind = 'service principal', display_name, name) COLLATE NOCASE, id", f.Limit, f.Offset)
	return page, total, errors.Join(err, countErr)
}

// above selects a principal and every group that it is in, however indirectly.
const above = `(WITH RECURSIVE above (id) AS (SELECT ? UNION SELECT group_id FROM memberships JOIN above ON member_id = above.id) SELECT id FROM above)`

// below selects a principal and all its members, however indirect.
const below = `(WITH RECURSIVE below (id) AS (SELECT ? UNION SELECT member_id FROM memberships JOIN below ON group_id = below.id) SELECT id FROM below)`

// Actor returns a principal with all that decides what it may do. An inactive one is not found.
func (tx *Tx) Actor(id int64) (actor access.Actor, err error) {
	type entitled struct {
		access.Ref
		entitlements []access.Entitlement
	}
	rows, err := table[entitled]{"principals", func(e *entitled) []column {
		return append(refColumns(&e.Ref), column{"entitlements", document{&e.entitlements}})
	}}.list(tx, "WHERE id IN "+above+" AND active AND NOT deleted ORDER BY name", id)
	for _, row := range rows {
		if actor.Entitlements = append(actor.Entitlements, row.entitlements...); row.ID == id {
			actor.Ref = row.Ref
		} else {
			actor.Groups = append(actor.Groups, row.Ref)
		}
	}
	if err == nil && actor.ID == 0 {
		return access.Actor{}, ErrNotFound
	}
	return actor, err
}

// FirstAdmin returns the id of the active admin who has been a user longest.
func (tx *Tx) FirstAdmin() (int64, error) {
	return scalar[int64](tx, `SELECT id FROM principals WHERE id IN `+below+` AND kind = 'user' AND active AND NOT deleted ORDER BY id LIMIT 1`, access.AdminsID)
}

// SavePrincipal stores a principal with its memberships, and gives a new one its id.
func (tx *Tx) SavePrincipal(p *access.Principal) (err error) {
	tx.touched[access.Actors] = true
	if p.ID == 0 {
		if p.ID, err = scalar[int64](tx, `INSERT INTO principals (kind, name) VALUES (?, ?) RETURNING id`, p.Kind, p.Name); err != nil {
			return err
		}
	}
	errs := []error{principals.save(tx, p), tx.exec(`DELETE FROM memberships WHERE ? IN (member_id, group_id)`, p.ID)}
	const join = `INSERT OR IGNORE INTO memberships (member_id, group_id, from_provider) VALUES (?, ?, ?)`
	for _, group := range p.Groups {
		errs = append(errs, tx.exec(join, p.ID, group.ID, group.FromProvider))
	}
	for _, member := range p.Members {
		errs = append(errs, tx.exec(join, member.ID, p.ID, member.FromProvider))
	}
	if p.Deleted {
		errs = append(errs, tx.exec(`DELETE FROM grants WHERE principal_id = ?`, p.ID), tx.exec(`DELETE FROM credentials WHERE user_id = ?`, p.ID))
	}
	return errors.Join(errs...)
}

// grantsOn is a derived column: an object's grants.
func grantsOn(kind *access.Kind, keyColumn string) string {
	return "(SELECT json_group_object(CAST(principal_id AS TEXT), level) FROM grants WHERE kind = '" + kind.Path + "' AND object = " + keyColumn + ")"
}

// visible keeps a list to the objects of a kind on which any of some principals has a level, unless those are nil.
// They are an actor's Reach, and this is all that any list knows of permissions.
func (c *conditions) visible(kind *access.Kind, keyColumn string, to []int64) {
	key := map[bool]string{true: "CAST(object AS INTEGER)", false: "object"}[kind == access.Jobs]
	c.addIf(to != nil, keyColumn+" IN (SELECT "+key+" FROM json_each(?) CROSS JOIN grants ON principal_id = value AND kind = ?)", document{to}, kind.Path)
}

// SaveGrants replaces an object's grants.
func (tx *Tx) SaveGrants(kind *access.Kind, key string, grants access.Grants) error {
	tx.touched[key], tx.touched[kind.Path] = true, true
	errs := []error{tx.exec(`DELETE FROM grants WHERE kind = ? AND object = ?`, kind.Path, key)}
	for id, level := range grants {
		errs = append(errs, tx.exec(`INSERT INTO grants (kind, object, principal_id, level) VALUES (?, ?, ?, ?)`, kind.Path, key, id, level))
	}
	return errors.Join(errs...)
}
