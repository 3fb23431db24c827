# A nightly job whose template reads a variable. A run waits until the variable exists.
#
#   roost var put nomad/jobs/report to=ops@example.com
#   roost job run examples/report.nomad.hcl
#   roost job periodic force report
#   roost job status report

job "report" {
  type = "batch"

  periodic {
    crons            = ["30 2 * * *"]
    time_zone        = "Europe/Paris"
    prohibit_overlap = true
  }

  group "mail" {
    task "write" {
      driver = "raw_exec"

      template {
        destination = "local/message"
        data        = <<-TEXT
          {{ with nomadVar "nomad/jobs/report" }}To: {{ .to }}{{ end }}
          All is well in {{ env "NOMAD_DC" }}.
          TEXT
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "cat local/message"]
      }

      resources {
        cpu    = 100
        memory = 32
      }
    }
  }
}
