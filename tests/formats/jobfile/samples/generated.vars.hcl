environment = "staging"
owner       = "Zürich team"

services = {
  web = { count = 2, ports = { http = 0, admin = 9000 }, tags = ["b", "a", "b"] }
  db  = { count = "1", ports = { sql = 5432 }, tags = [] }
}
