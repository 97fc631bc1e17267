/** A valid policy that restricts nothing but outside plugins, with every key shown. */
export const TEMPLATE = `schema_version = 1
signed_at = 1970-01-01T00:00:00Z # set by: apollia-os policy sign

[connections]
# A kind, or KIND:NAME. With an allow list, all that it leaves out is refused, folders too.
# allow = ["folder", "web:example.org"]
# deny = ["web", "folder:/srv/payroll"]
# remote = "deny"

[families]
# deny = ["execute_code", "send_external"]

[inference]
# allowed_servers = ["https://models.example.org/v1"]
# remote_endpoints = "deny"
# true, or a list of the SHA-256 of each model file allowed.
# require_model_hash = true

[packages]
# require_signature = true
# Fingerprints of keys.
# trusted_publishers = []
# revoked_publishers = []

[journal]
# required = true
# retention_days = 365

[settings]
# "api.bind" = "127.0.0.1"
# "desktop.developer_mode" = false
`;
