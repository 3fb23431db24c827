# A replicated web service. Each replica serves one page on a port of its own.
#
#   roost job run examples/web.nomad.hcl
#   roost job run --var greeting=Ahoy examples/web.nomad.hcl    # a rolling update

variable "greeting" {
  type    = string
  default = "Hello"
}

job "web" {
  group "server" {
    count = 3

    network {
      port "http" {}
    }

    service {
      name     = "web"
      provider = "nomad"
      port     = "http"

      check {
        name     = "page"
        type     = "http"
        path     = "/"
        interval = "1s"
        timeout  = "1s"
      }
    }

    # Replace one replica at a time, and go back if a new one does not pass its check.
    update {
      max_parallel      = 1
      min_healthy_time  = "2s"
      healthy_deadline  = "20s"
      progress_deadline = "30s"
      auto_revert       = true
    }

    task "http" {
      driver = "raw_exec"

      env {
        PAGE = "${var.greeting} from ${NOMAD_ALLOC_NAME} on ${node.unique.name}"
      }

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          cd "$NOMAD_TASK_DIR"
          echo "$PAGE" > index.html
          exec python3 -u -m http.server --bind "$NOMAD_IP_http" "$NOMAD_PORT_http"
          SCRIPT
        ]
      }

      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
