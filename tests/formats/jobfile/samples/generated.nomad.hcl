# Groups and their parts, generated from variables.
variable "environment" {
  description = "Where this runs."
  type        = string

  validation {
    condition     = contains(["staging", "production"], var.environment)
    error_message = "The environment is staging or production."
  }
}

variable "services" {
  type = map(object({
    count = number
    ports = map(number)
    tags  = set(string)
  }))
  default = {}
}

variable "debug" {
  type    = bool
  default = false
}

variable "region" {
  type    = string
  default = null
}

variables {
  memory = 128
  owner  = "nobody"
}

locals {
  prefix     = "${local.short}-shop"
  short      = substr(var.environment, 0, 4)
  production = var.environment == "production"
}

job "shop" {
  name        = local.prefix
  region      = var.region
  priority    = local.production ? 80 : "20"
  datacenters = formatlist("dc%d", range(1, 3))

  meta {
    owner = var.owner
    debug = var.debug
  }

  dynamic "update" {
    for_each = local.production ? [1] : []
    content {
      canary           = update.value
      min_healthy_time = "${length(var.services) * 15}s"
    }
  }

  dynamic "group" {
    for_each = var.services
    iterator = app
    labels   = ["${local.prefix}-${app.key}"]

    content {
      count = app.value.count * (local.production ? 2 : 1)

      network {
        dynamic "port" {
          for_each = app.value.ports
          labels   = [port.key]
          content {
            static = port.value
          }
        }
        port "metrics" {}
      }

      dynamic "service" {
        for_each = keys(app.value.ports)
        content {
          name     = "${app.key}-${service.value}"
          port     = service.value
          provider = "nomad"
          tags     = setunion(app.value.tags, ["n${service.key}"])

          dynamic "check" {
            for_each = service.value == "http" ? ["/live", "/ready"] : []
            content {
              type     = "http"
              path     = check.value
              interval = "${check.key + 1}0s"
              timeout  = "1.5s"
              header {
                X-Service = [app.key, service.value]
              }
            }
          }
        }
      }

      task "main" {
        driver = "raw_exec"
        env    = { for name, _ in app.value.ports : "port.${name}" => "$${NOMAD_PORT_${name}}" }

        config {
          command = "/bin/${app.key}"
          args    = compact(["--node=${node.unique.name}", var.debug ? "--debug" : ""])
        }

        resources {
          memory = ceil(var.memory * 1.5)
        }

        template {
          destination = "local/peers"
          data        = <<-EOF
            %{~ for name, peer in var.services ~}
            %{~ if name != app.key }
            ${name}: {{ range nomadService "${name}" }}{{ .Address }}{{ end }} x${peer.count}
            %{ endif ~}
            %{~ endfor ~}
          EOF
        }
      }
    }
  }
}
