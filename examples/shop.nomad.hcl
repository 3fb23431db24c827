# Two services on an overlay network. The front page asks the service "stock" by its name, and is
# published on port 8080 of every node. The nodes need root, nftables, busybox, and runc or crun.
#
#   roost network create shop
#   roost job run examples/shop.nomad.hcl
#   curl http://ANY_NODE:8080/
#   roost network inspect shop

job "shop" {
  update {
    min_healthy_time = "1s"
  }

  group "front" {
    count = 2

    network {
      mode = "overlay/shop"

      port "http" {
        static       = 8080
        to           = 8000
        host_network = "ingress"
      }
    }

    service {
      name     = "front"
      provider = "nomad"
      port     = "http"

      check {
        type     = "tcp"
        interval = "1s"
        timeout  = "1s"
      }
    }

    task "http" {
      driver = "exec"

      env {
        PAGE = <<-SCRIPT
          #!/bin/sh
          printf 'Content-Type: text/plain\r\n\r\n'
          echo "$NOMAD_ALLOC_NAME heard: $(busybox wget -qO- http://stock:8000/)"
          SCRIPT
      }

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          cd "$NOMAD_TASK_DIR"
          mkdir -p cgi-bin
          printf %s "$PAGE" > cgi-bin/index.cgi
          chmod +x cgi-bin/index.cgi
          exec busybox httpd -f -p 8000
          SCRIPT
        ]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }

  # It has no port on any node, so only the tasks of its network reach it.
  group "stock" {
    count = 2

    network {
      mode = "overlay/shop"
    }

    service {
      name         = "stock"
      provider     = "nomad"
      port         = "8000"
      address_mode = "alloc"

      check {
        type         = "http"
        path         = "/"
        address_mode = "alloc"
        interval     = "1s"
        timeout      = "1s"
      }
    }

    task "http" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          cd "$NOMAD_TASK_DIR"
          echo "$NOMAD_ALLOC_NAME has 7 perches" > index.html
          exec busybox httpd -f -p 8000
          SCRIPT
        ]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
