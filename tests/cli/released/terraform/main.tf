terraform {
  required_providers {
    bowline = { source = "localhost/bowline/bowline" }
  }
}

provider "bowline" {
  git_host = "gitlab"
  hostname = "WEB.example"
  ca_file  = "ca.crt"
}

resource "bowline_bootstrap" "this" {
  owner          = "acme"
  repository     = "fleet"
  name           = "prod"
  components     = ["source-controller", "kustomize-controller"]
  network_policy = false
  read_write_key = true
  sync_period    = "5m"
  multitenant    = true
  allow          = ["downgrade"]
  timeout        = "100s"

  kubernetes = {
    host                   = "https://API.example"
    cluster_ca_certificate = file("ca.crt")
    token                  = "TOKEN"
  }
}
