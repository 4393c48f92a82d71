# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_bowline_global_optspecs
    string join \n h/help V/version
end

function __fish_bowline_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_bowline_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_bowline_using_subcommand
    set -l cmd (__fish_bowline_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c bowline -n "__fish_bowline_needs_command" -s h -l help -d 'Print help'
complete -c bowline -n "__fish_bowline_needs_command" -s V -l version -d 'Print version'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "bootstrap" -d 'Tie a cluster to a Git repository, or bring it up to date'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "status" -d 'Compare host, Git and cluster, and change nothing'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "rotate-key" -d 'Replace the cluster\'s deploy key or deploy token, without a gap'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "uninstall" -d 'Remove Flux and revoke its key; workloads and Git stay'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "render" -d 'Print Flux\'s manifests; needs no cluster and no host'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "config" -d 'Print the cluster\'s settings as a config file'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "publish" -d 'Push a checkout\'s commit to a registry, for clusters that sync from there'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "terraform" -d 'Use Bowline as a Terraform or OpenTofu provider'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "completions" -d 'Print completions for a shell'
complete -c bowline -n "__fish_bowline_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l owner -d 'User, organisation or group that owns the project' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l repository -d 'Name of the project' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l hostname -d 'Self-hosted server, with its port and URL prefix if any' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l url -d 'Web, clone or SSH URL of the repository' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l branch -d 'Branch to sync [default: the repository\'s default branch]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-hostname -d 'SSH address for the cluster [default: the one that the host reports]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ca-file -d 'Extra certificate authorities for the host\'s API, Git, registries and downloads' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l private -d 'Make a new project private [default: true]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l visibility -d 'Who can see a new project [default: private]' -r -f -a "private\t''
internal\t''
public\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l team -d 'Give a team or group access, as TEAM or TEAM:PERMISSION [default permission: maintain]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l reconcile -d 'Also set the visibility, default branch and team permissions of an existing project' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l personal -d 'The owner is a user; only Bitbucket Server needs to be told' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l allow-insecure-http -d 'Let `bootstrap git` send credentials over plain HTTP' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l name -d 'Name of the cluster, which syncs clusters/NAME; in a fleet, the clusters to run' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l path -d 'Folder to sync, in place of clusters/NAME' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l interval -d 'How often Git is polled [default: 1m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-period -d 'How often everything is reconciled [default: 10m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l secret-name -d 'Secret that holds the cluster\'s credential [default: flux-system]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l recurse-submodules -d 'Have the cluster fetch Git submodules' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sparse-checkout -d 'Have the cluster check out only these folders' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l read-write-key -d 'Let the deploy key push, as image automation needs' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l token-auth -d 'Give the cluster your access token in place of a deploy key' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l deploy-token-auth -d 'Give the cluster a GitLab deploy token in place of a deploy key' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l private-key-file -d 'Use this SSH key in place of a new one' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l known-hosts-file -d 'Take the SSH host keys from this file in place of a scan' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-key-algorithm -d 'Algorithm of a new key [default: ecdsa]' -r -f -a "rsa\t''
ecdsa\t''
ed25519\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-ecdsa-curve -d 'Curve of a new ECDSA key [default: p384]' -r -f -a "p256\t''
p384\t''
p521\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-rsa-bits -d 'Size of a new RSA key [default: 2048]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-hostkey-algos -d 'Scan only for host keys of these algorithms' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l github-app-id -d 'Log in as this GitHub App, and have the cluster do so too' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l github-app-installation-id -d 'The App\'s installation on the project\'s owner' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l github-app-private-key-file -d 'The App\'s private key' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s u -l username -d 'User name for Git over HTTPS [default: git]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s p -l password -d 'Password for `bootstrap git`, or the SSH key\'s passphrase; prefer GIT_PASSWORD' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l with-bearer-token -d 'Send the password of `bootstrap git` as a bearer token' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s v -l version -d 'Flux version, or `latest` [default: the installed one, else BOWLINE_DEFAULT_VERSION, else v2.9.4]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l components-extra -d 'More of Flux\'s controllers, or others as NAME=FILE, FOLDER or URL' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l components -d 'Flux\'s main controllers [default: source-controller,kustomize-controller,helm-controller,notification-controller]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s n -l namespace -d 'Namespace of Flux [default: flux-system]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l registry -d 'Where the controllers\' images are [default: ghcr.io/fluxcd]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l image-pull-secret -d 'Secret to pull the images with' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l registry-creds -d 'Write the image pull Secret from USER:PASSWORD' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l toleration-keys -d 'Taints that the controllers tolerate, added ones included' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l watch-all-namespaces -d 'Have the controllers watch every namespace [default: true]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l network-policy -d 'Keep other namespaces from reaching the controllers [default: true]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l cluster-domain -d 'The cluster\'s DNS domain [default: cluster.local]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l log-level -d 'The controllers\' log level [default: info]' -r -f -a "debug\t''
info\t''
error\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l manifests -d 'The release\'s manifests.tar.gz or its unpacked folder, in place of a download' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l releases-url -d 'Mirror of Flux\'s release page [env: BOWLINE_RELEASES_URL]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l controller-arg -d 'Add an argument to a controller' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l patch -d 'Patch the manifests, by strategic merge or JSON 6902; this replaces the earlier patches' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l feature-gate -d 'Turn a controller\'s feature on or off' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l node-selector -d 'Run Flux\'s controllers only on nodes with this label' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l size -d 'Concurrency and limits of the kustomize and helm controllers' -r -f -a "small\t''
medium\t''
large\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l multitenant -d 'Lock the controllers down for tenants that do not trust each other' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l kustomization-override -d 'Use this as flux-system\'s kustomization.yaml' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sops-age-key-file -d 'Let the cluster decrypt SOPS files with this age key; earlier keys stay, unless --allow=data-loss is given' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-period-container -d 'A container of an added controller that takes --sync-period' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l post-renderer -d 'Pipe the components through this program before they are committed' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l post-renderer-args -d 'An argument for the post-renderer' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l webhook-url -d 'Have the host report each push to this address, at which it reaches the webhook-receiver Service' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l workload-identity -d 'Bind a controller to a cloud identity, as CONTROLLER:aws:ROLE_ARN, CONTROLLER:gcp:EMAIL or CONTROLLER:azure:TENANT_ID/CLIENT_ID' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l controller-proxy -d 'Proxy for the controllers; names inside the cluster are always exempt' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l controller-no-proxy -d 'More hosts that the controllers reach without the proxy' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l openshift -d 'Let the controllers run under OpenShift\'s restricted policy' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l shards -d 'Run a source, kustomize and helm controller for each of these shards' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l artifact-storage -d 'Keep source-controller\'s artifacts on a persistent volume' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l var -d 'A variable for the ConfigMap cluster-vars, which is committed; the variables given replace the earlier ones' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l var-file -d 'A file of such variables, one KEY=VALUE on each line' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l substitute-vars -d 'Have the root Kustomization fill in the variables of cluster-vars' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l secret-env -d 'Put the value of an environment variable into a Secret in the cluster' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l secret-file -d 'Put the content of a file into a Secret in the cluster' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l install-first -d 'A Kustomization or HelmRelease in Git that Flux needs in order to start; they are installed in this order' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-from -d 'Publish each commit as this artifact, and have the cluster follow it in place of Git' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-creds -d 'The login that the cluster pulls the artifact with [env: BOWLINE_SYNC_CREDS]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-ca-file -d 'Certificate authorities for the artifact\'s registry [default: those of --ca-file]' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-cosign-key-file -d 'Have the cluster accept only an artifact that is signed for this cosign public key' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-auth -d 'Store no credential: the source is public, or the cluster reaches it with its cloud identity' -r -f -a "none\t''
aws\t''
azure\t''
gcp\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l sync-ref -d 'Have the cluster follow tag:NAME or semver:RANGE, while commits still go to the branch' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l pin-digests -d 'Pin each controller\'s image to the digest that its registry reports' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l insecure-registry -d 'Speak plain HTTP to registries' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l pull-request -d 'Open a pull or merge request in place of pushing to the branch' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l wait-for-merge -d 'Open the pull request, wait until it is merged, then finish' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l author-name -d 'Author of the commit [default: Flux]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l author-email -d 'The author\'s address [default: Git\'s user.email, else a no-reply address]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l commit-message -d 'Message of the commit, in place of Bowline\'s' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l commit-message-appendix -d 'A last paragraph for the message, such as \'[ci skip]\'' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l gpg-key-ring -d 'Sign the commit with a key of this OpenPGP key ring' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l gpg-key-id -d 'The key of the ring to sign with' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l gpg-passphrase -d 'Passphrase of the OpenPGP key' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-signing-key-file -d 'Sign the commit with this SSH key' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-signing-password -d 'Passphrase of the SSH signing key' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l ssh-signing-reuse-private-key -d 'Sign the commit with the key of --private-key-file' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l kubeconfig -d 'Kubeconfig to use in place of KUBECONFIG or ~/.kube/config' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l context -d 'Context to use in place of the current one' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l cluster -d 'Cluster of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l user -d 'User of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l server -d 'Address of the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l token -d 'Bearer token for the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l certificate-authority -d 'Certificate authority of the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l client-certificate -d 'Client certificate for the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l client-key -d 'Key of the client certificate' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l tls-server-name -d 'Name to expect in the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l insecure-skip-tls-verify -d 'Do not check the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l as -d 'User to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l as-group -d 'Group to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l as-uid -d 'UID to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l as-user-extra -d 'Extra field of the user to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l disable-compression -d 'Ask the API server for uncompressed answers' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l cache-dir -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l kube-api-burst -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l kube-api-qps -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l config -d 'Read options from this file; a flag overrides the file' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l exact -d 'Treat the options as complete: each one that is omitted goes back to its default, except the version, the repository, the branch and the path' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l dry-run -d 'Print the plan and change nothing' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l exit-code -d 'Exit with 4 if something could not be checked, and in a dry run with 3 if there are changes' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s y -l yes -d 'Do not ask for confirmation' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s s -l silent -d 'As --yes, and wait for a new key to be registered even without a terminal' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l no-input -d 'Never prompt' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l allow -d 'Go on although a guard would stop the run: `repoint` moves the cluster to another repository, branch or path, `downgrade` installs an older Flux, `host-key-change` trusts new SSH host keys, `data-loss` deletes or overwrites what the plan lists, and `shared-folder` changes a folder that another cluster syncs. GUARD:FOLDER passes a guard only for the cluster that is to sync that folder' -r -f -a "repoint\t''
downgrade\t''
host-key-change\t''
data-loss\t''
shared-folder\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l force -d 'Take over a Flux that Helm or the operator manages' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l only -d 'Change only the cluster, or only the repository and its host' -r -f -a "git\t''
cluster\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l wave -d 'The wave that a cluster of a fleet belongs to; as a flag, the one wave to run [default: 0]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l max-failures -d 'How many clusters may fail before later waves are held back [default: 0]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l jobs -d 'How many clusters of a fleet run at once [default: 16]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l timeout -d 'Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s o -l output -d 'Form of the report on stdout [default: text]' -r -f -a "text\t''
json\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l verbose -d 'Show whole diffs, every object and each step\'s time' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l wait -d 'What has to be ready before the run ends: Flux\'s own sync, or all that it brings up [default: sync]' -r -f -a "sync\t''
all\t''"
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l replace-cluster -d 'This cluster replaces the one whose deploy key the folder has, so revoke that key' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l delete-old-folder -d 'After a move to another path, delete Flux\'s folder at the old one' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -l out-of-order -d 'Let --wave or --name change its clusters although earlier waves have changes pending' -r
complete -c bowline -n "__fish_bowline_using_subcommand bootstrap" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bowline -n "__fish_bowline_using_subcommand status" -l provider -d 'The kind of Git host, for a cluster that does not record it' -r -f -a "github\t''
gitlab\t''
gitea\t''
bitbucket-server\t''
git\t''"
complete -c bowline -n "__fish_bowline_using_subcommand status" -l hostname -d 'Self-hosted server, with its port and URL prefix if any' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l url -d 'Web, clone or SSH URL of the repository' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l ca-file -d 'Extra certificate authorities for the host\'s API, Git, registries and downloads' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l allow-insecure-http -d 'Let `bootstrap git` send credentials over plain HTTP' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l name -d 'Name of the cluster, which syncs clusters/NAME; in a fleet, the clusters to run' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l private-key-file -d 'Use this SSH key in place of a new one' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l known-hosts-file -d 'Take the SSH host keys from this file in place of a scan' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l github-app-id -d 'Log in as this GitHub App, and have the cluster do so too' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l github-app-installation-id -d 'The App\'s installation on the project\'s owner' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l github-app-private-key-file -d 'The App\'s private key' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -s u -l username -d 'User name for Git over HTTPS [default: git]' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -s p -l password -d 'Password for `bootstrap git`, or the SSH key\'s passphrase; prefer GIT_PASSWORD' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l with-bearer-token -d 'Send the password of `bootstrap git` as a bearer token' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -s n -l namespace -d 'Namespace of Flux [default: flux-system]' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l releases-url -d 'Mirror of Flux\'s release page [env: BOWLINE_RELEASES_URL]' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l sync-ca-file -d 'Certificate authorities for the artifact\'s registry [default: those of --ca-file]' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l kubeconfig -d 'Kubeconfig to use in place of KUBECONFIG or ~/.kube/config' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l context -d 'Context to use in place of the current one' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l cluster -d 'Cluster of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l user -d 'User of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l server -d 'Address of the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l token -d 'Bearer token for the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l certificate-authority -d 'Certificate authority of the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l client-certificate -d 'Client certificate for the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l client-key -d 'Key of the client certificate' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l tls-server-name -d 'Name to expect in the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l insecure-skip-tls-verify -d 'Do not check the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l as -d 'User to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l as-group -d 'Group to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l as-uid -d 'UID to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l as-user-extra -d 'Extra field of the user to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l disable-compression -d 'Ask the API server for uncompressed answers' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l cache-dir -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l kube-api-burst -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l kube-api-qps -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l config -d 'Read options from this file; a flag overrides the file' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand status" -l exit-code -d 'Exit with 4 if something could not be checked, and in a dry run with 3 if there are changes' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l no-input -d 'Never prompt' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l wave -d 'The wave that a cluster of a fleet belongs to; as a flag, the one wave to run [default: 0]' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l jobs -d 'How many clusters of a fleet run at once [default: 16]' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l timeout -d 'Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -s o -l output -d 'Form of the report on stdout [default: text]' -r -f -a "text\t''
json\t''"
complete -c bowline -n "__fish_bowline_using_subcommand status" -l verbose -d 'Show whole diffs, every object and each step\'s time' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -l flux-only -d 'Check only Flux and its root sync, and nothing that they bring up' -r
complete -c bowline -n "__fish_bowline_using_subcommand status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l provider -d 'The kind of Git host, for a cluster that does not record it' -r -f -a "github\t''
gitlab\t''
gitea\t''
bitbucket-server\t''
git\t''"
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l hostname -d 'Self-hosted server, with its port and URL prefix if any' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l url -d 'Web, clone or SSH URL of the repository' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l ca-file -d 'Extra certificate authorities for the host\'s API, Git, registries and downloads' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l allow-insecure-http -d 'Let `bootstrap git` send credentials over plain HTTP' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l name -d 'Name of the cluster, which syncs clusters/NAME; in a fleet, the clusters to run' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l private-key-file -d 'Use this SSH key in place of a new one' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l known-hosts-file -d 'Take the SSH host keys from this file in place of a scan' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l ssh-key-algorithm -d 'Algorithm of a new key [default: ecdsa]' -r -f -a "rsa\t''
ecdsa\t''
ed25519\t''"
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l ssh-ecdsa-curve -d 'Curve of a new ECDSA key [default: p384]' -r -f -a "p256\t''
p384\t''
p521\t''"
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l ssh-rsa-bits -d 'Size of a new RSA key [default: 2048]' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l ssh-hostkey-algos -d 'Scan only for host keys of these algorithms' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -s u -l username -d 'User name for Git over HTTPS [default: git]' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -s p -l password -d 'Password for `bootstrap git`, or the SSH key\'s passphrase; prefer GIT_PASSWORD' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l with-bearer-token -d 'Send the password of `bootstrap git` as a bearer token' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -s n -l namespace -d 'Namespace of Flux [default: flux-system]' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l kubeconfig -d 'Kubeconfig to use in place of KUBECONFIG or ~/.kube/config' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l context -d 'Context to use in place of the current one' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l cluster -d 'Cluster of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l user -d 'User of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l server -d 'Address of the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l token -d 'Bearer token for the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l certificate-authority -d 'Certificate authority of the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l client-certificate -d 'Client certificate for the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l client-key -d 'Key of the client certificate' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l tls-server-name -d 'Name to expect in the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l insecure-skip-tls-verify -d 'Do not check the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l as -d 'User to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l as-group -d 'Group to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l as-uid -d 'UID to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l as-user-extra -d 'Extra field of the user to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l disable-compression -d 'Ask the API server for uncompressed answers' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l cache-dir -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l kube-api-burst -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l kube-api-qps -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l config -d 'Read options from this file; a flag overrides the file' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l dry-run -d 'Print the plan and change nothing' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l exit-code -d 'Exit with 4 if something could not be checked, and in a dry run with 3 if there are changes' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -s y -l yes -d 'Do not ask for confirmation' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -s s -l silent -d 'As --yes, and wait for a new key to be registered even without a terminal' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l no-input -d 'Never prompt' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l allow -d 'Go on although a guard would stop the run: `repoint` moves the cluster to another repository, branch or path, `downgrade` installs an older Flux, `host-key-change` trusts new SSH host keys, `data-loss` deletes or overwrites what the plan lists, and `shared-folder` changes a folder that another cluster syncs. GUARD:FOLDER passes a guard only for the cluster that is to sync that folder' -r -f -a "repoint\t''
downgrade\t''
host-key-change\t''
data-loss\t''
shared-folder\t''"
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l wave -d 'The wave that a cluster of a fleet belongs to; as a flag, the one wave to run [default: 0]' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l max-failures -d 'How many clusters may fail before later waves are held back [default: 0]' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l jobs -d 'How many clusters of a fleet run at once [default: 16]' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l timeout -d 'Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -s o -l output -d 'Form of the report on stdout [default: text]' -r -f -a "text\t''
json\t''"
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l verbose -d 'Show whole diffs, every object and each step\'s time' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -l older-than -d 'Rotate only a credential older than this, such as 90d' -r
complete -c bowline -n "__fish_bowline_using_subcommand rotate-key" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l provider -d 'The kind of Git host, for a cluster that does not record it' -r -f -a "github\t''
gitlab\t''
gitea\t''
bitbucket-server\t''
git\t''"
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l owner -d 'User, organisation or group that owns the project' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l repository -d 'Name of the project' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l hostname -d 'Self-hosted server, with its port and URL prefix if any' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l url -d 'Web, clone or SSH URL of the repository' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l branch -d 'Branch to sync [default: the repository\'s default branch]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l ca-file -d 'Extra certificate authorities for the host\'s API, Git, registries and downloads' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l allow-insecure-http -d 'Let `bootstrap git` send credentials over plain HTTP' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l name -d 'Name of the cluster, which syncs clusters/NAME; in a fleet, the clusters to run' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l path -d 'Folder to sync, in place of clusters/NAME' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l private-key-file -d 'Use this SSH key in place of a new one' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l known-hosts-file -d 'Take the SSH host keys from this file in place of a scan' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l github-app-id -d 'Log in as this GitHub App, and have the cluster do so too' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l github-app-installation-id -d 'The App\'s installation on the project\'s owner' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l github-app-private-key-file -d 'The App\'s private key' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -s u -l username -d 'User name for Git over HTTPS [default: git]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -s p -l password -d 'Password for `bootstrap git`, or the SSH key\'s passphrase; prefer GIT_PASSWORD' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l with-bearer-token -d 'Send the password of `bootstrap git` as a bearer token' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -s n -l namespace -d 'Namespace of Flux [default: flux-system]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l pull-request -d 'Open a pull or merge request in place of pushing to the branch' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l wait-for-merge -d 'Open the pull request, wait until it is merged, then finish' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l author-name -d 'Author of the commit [default: Flux]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l author-email -d 'The author\'s address [default: Git\'s user.email, else a no-reply address]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l commit-message -d 'Message of the commit, in place of Bowline\'s' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l commit-message-appendix -d 'A last paragraph for the message, such as \'[ci skip]\'' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l gpg-key-ring -d 'Sign the commit with a key of this OpenPGP key ring' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l gpg-key-id -d 'The key of the ring to sign with' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l gpg-passphrase -d 'Passphrase of the OpenPGP key' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l ssh-signing-key-file -d 'Sign the commit with this SSH key' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l ssh-signing-password -d 'Passphrase of the SSH signing key' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l ssh-signing-reuse-private-key -d 'Sign the commit with the key of --private-key-file' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l kubeconfig -d 'Kubeconfig to use in place of KUBECONFIG or ~/.kube/config' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l context -d 'Context to use in place of the current one' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l cluster -d 'Cluster of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l user -d 'User of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l server -d 'Address of the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l token -d 'Bearer token for the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l certificate-authority -d 'Certificate authority of the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l client-certificate -d 'Client certificate for the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l client-key -d 'Key of the client certificate' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l tls-server-name -d 'Name to expect in the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l insecure-skip-tls-verify -d 'Do not check the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l as -d 'User to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l as-group -d 'Group to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l as-uid -d 'UID to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l as-user-extra -d 'Extra field of the user to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l disable-compression -d 'Ask the API server for uncompressed answers' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l cache-dir -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l kube-api-burst -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l kube-api-qps -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l config -d 'Read options from this file; a flag overrides the file' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l dry-run -d 'Print the plan and change nothing' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l exit-code -d 'Exit with 4 if something could not be checked, and in a dry run with 3 if there are changes' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -s y -l yes -d 'Do not ask for confirmation' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -s s -l silent -d 'As --yes, and wait for a new key to be registered even without a terminal' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l no-input -d 'Never prompt' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l allow -d 'Go on although a guard would stop the run: `repoint` moves the cluster to another repository, branch or path, `downgrade` installs an older Flux, `host-key-change` trusts new SSH host keys, `data-loss` deletes or overwrites what the plan lists, and `shared-folder` changes a folder that another cluster syncs. GUARD:FOLDER passes a guard only for the cluster that is to sync that folder' -r -f -a "repoint\t''
downgrade\t''
host-key-change\t''
data-loss\t''
shared-folder\t''"
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l force -d 'Take over a Flux that Helm or the operator manages' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l only -d 'Change only the cluster, or only the repository and its host' -r -f -a "git\t''
cluster\t''"
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l wave -d 'The wave that a cluster of a fleet belongs to; as a flag, the one wave to run [default: 0]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l max-failures -d 'How many clusters may fail before later waves are held back [default: 0]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l jobs -d 'How many clusters of a fleet run at once [default: 16]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l timeout -d 'Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -s o -l output -d 'Form of the report on stdout [default: text]' -r -f -a "text\t''
json\t''"
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l verbose -d 'Show whole diffs, every object and each step\'s time' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l keep-namespace -d 'Keep Flux\'s namespace and whatever else is in it' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l delete-manifests -d 'Also remove the flux-system folder from Git' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -l delete-workloads -d 'Also take down everything that Flux installed, dependants first' -r
complete -c bowline -n "__fish_bowline_using_subcommand uninstall" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bowline -n "__fish_bowline_using_subcommand render" -l ca-file -d 'Extra certificate authorities for the host\'s API, Git, registries and downloads' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l name -d 'Name of the cluster, which syncs clusters/NAME; in a fleet, the clusters to run' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l path -d 'Folder to sync, in place of clusters/NAME' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l sync-period -d 'How often everything is reconciled [default: 10m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -s v -l version -d 'Flux version, or `latest` [default: the installed one, else BOWLINE_DEFAULT_VERSION, else v2.9.4]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l components-extra -d 'More of Flux\'s controllers, or others as NAME=FILE, FOLDER or URL' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l components -d 'Flux\'s main controllers [default: source-controller,kustomize-controller,helm-controller,notification-controller]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -s n -l namespace -d 'Namespace of Flux [default: flux-system]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l registry -d 'Where the controllers\' images are [default: ghcr.io/fluxcd]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l image-pull-secret -d 'Secret to pull the images with' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l registry-creds -d 'Write the image pull Secret from USER:PASSWORD' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l toleration-keys -d 'Taints that the controllers tolerate, added ones included' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l watch-all-namespaces -d 'Have the controllers watch every namespace [default: true]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l network-policy -d 'Keep other namespaces from reaching the controllers [default: true]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l cluster-domain -d 'The cluster\'s DNS domain [default: cluster.local]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l log-level -d 'The controllers\' log level [default: info]' -r -f -a "debug\t''
info\t''
error\t''"
complete -c bowline -n "__fish_bowline_using_subcommand render" -l manifests -d 'The release\'s manifests.tar.gz or its unpacked folder, in place of a download' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l releases-url -d 'Mirror of Flux\'s release page [env: BOWLINE_RELEASES_URL]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l controller-arg -d 'Add an argument to a controller' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l patch -d 'Patch the manifests, by strategic merge or JSON 6902; this replaces the earlier patches' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l feature-gate -d 'Turn a controller\'s feature on or off' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l node-selector -d 'Run Flux\'s controllers only on nodes with this label' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l size -d 'Concurrency and limits of the kustomize and helm controllers' -r -f -a "small\t''
medium\t''
large\t''"
complete -c bowline -n "__fish_bowline_using_subcommand render" -l multitenant -d 'Lock the controllers down for tenants that do not trust each other' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l kustomization-override -d 'Use this as flux-system\'s kustomization.yaml' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l sops-age-key-file -d 'Let the cluster decrypt SOPS files with this age key; earlier keys stay, unless --allow=data-loss is given' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l sync-period-container -d 'A container of an added controller that takes --sync-period' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l post-renderer -d 'Pipe the components through this program before they are committed' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l post-renderer-args -d 'An argument for the post-renderer' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l workload-identity -d 'Bind a controller to a cloud identity, as CONTROLLER:aws:ROLE_ARN, CONTROLLER:gcp:EMAIL or CONTROLLER:azure:TENANT_ID/CLIENT_ID' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l controller-proxy -d 'Proxy for the controllers; names inside the cluster are always exempt' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l controller-no-proxy -d 'More hosts that the controllers reach without the proxy' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l openshift -d 'Let the controllers run under OpenShift\'s restricted policy' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l shards -d 'Run a source, kustomize and helm controller for each of these shards' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l artifact-storage -d 'Keep source-controller\'s artifacts on a persistent volume' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l var -d 'A variable for the ConfigMap cluster-vars, which is committed; the variables given replace the earlier ones' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l var-file -d 'A file of such variables, one KEY=VALUE on each line' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l substitute-vars -d 'Have the root Kustomization fill in the variables of cluster-vars' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l pin-digests -d 'Pin each controller\'s image to the digest that its registry reports' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l insecure-registry -d 'Speak plain HTTP to registries' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l config -d 'Read options from this file; a flag overrides the file' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l timeout -d 'Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l verbose -d 'Show whole diffs, every object and each step\'s time' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l built -d 'Print Flux\'s controllers after patches, and the added controllers' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -l tree -d 'A checkout of the repository. `render` prints everything that Flux would apply from it for --name or --path, with no cluster and no network; `publish` publishes its commit' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand render" -l images -d 'Print the controllers\' images, one on each line' -r
complete -c bowline -n "__fish_bowline_using_subcommand render" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bowline -n "__fish_bowline_using_subcommand config" -l provider -d 'The kind of Git host, for a cluster that does not record it' -r -f -a "github\t''
gitlab\t''
gitea\t''
bitbucket-server\t''
git\t''"
complete -c bowline -n "__fish_bowline_using_subcommand config" -l hostname -d 'Self-hosted server, with its port and URL prefix if any' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l ca-file -d 'Extra certificate authorities for the host\'s API, Git, registries and downloads' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand config" -s n -l namespace -d 'Namespace of Flux [default: flux-system]' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l kubeconfig -d 'Kubeconfig to use in place of KUBECONFIG or ~/.kube/config' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand config" -l context -d 'Context to use in place of the current one' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l cluster -d 'Cluster of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l user -d 'User of the kubeconfig to use' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l server -d 'Address of the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l token -d 'Bearer token for the API server' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l certificate-authority -d 'Certificate authority of the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand config" -l client-certificate -d 'Client certificate for the API server' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand config" -l client-key -d 'Key of the client certificate' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand config" -l tls-server-name -d 'Name to expect in the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l insecure-skip-tls-verify -d 'Do not check the API server\'s certificate' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l as -d 'User to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l as-group -d 'Group to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l as-uid -d 'UID to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l as-user-extra -d 'Extra field of the user to impersonate' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l disable-compression -d 'Ask the API server for uncompressed answers' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l cache-dir -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l kube-api-burst -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l kube-api-qps -d 'Accepted because flux has it; it has no effect' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -l timeout -d 'Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand config" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bowline -n "__fish_bowline_using_subcommand publish" -l branch -d 'Branch to sync [default: the repository\'s default branch]' -r
complete -c bowline -n "__fish_bowline_using_subcommand publish" -l ca-file -d 'Extra certificate authorities for the host\'s API, Git, registries and downloads' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand publish" -l insecure-registry -d 'Speak plain HTTP to registries' -r
complete -c bowline -n "__fish_bowline_using_subcommand publish" -l allow -d 'Go on although a guard would stop the run: `repoint` moves the cluster to another repository, branch or path, `downgrade` installs an older Flux, `host-key-change` trusts new SSH host keys, `data-loss` deletes or overwrites what the plan lists, and `shared-folder` changes a folder that another cluster syncs. GUARD:FOLDER passes a guard only for the cluster that is to sync that folder' -r -f -a "repoint\t''
downgrade\t''
host-key-change\t''
data-loss\t''
shared-folder\t''"
complete -c bowline -n "__fish_bowline_using_subcommand publish" -l timeout -d 'Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]' -r
complete -c bowline -n "__fish_bowline_using_subcommand publish" -l tree -d 'A checkout of the repository. `render` prints everything that Flux would apply from it for --name or --path, with no cluster and no network; `publish` publishes its commit' -r -F
complete -c bowline -n "__fish_bowline_using_subcommand publish" -l to -d 'The artifact to publish' -r
complete -c bowline -n "__fish_bowline_using_subcommand publish" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bowline -n "__fish_bowline_using_subcommand terraform; and not __fish_seen_subcommand_from install help" -s h -l help -d 'Print help'
complete -c bowline -n "__fish_bowline_using_subcommand terraform; and not __fish_seen_subcommand_from install help" -f -a "install" -d 'Install the provider for this user, so that `init` finds it offline'
complete -c bowline -n "__fish_bowline_using_subcommand terraform; and not __fish_seen_subcommand_from install help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c bowline -n "__fish_bowline_using_subcommand terraform; and __fish_seen_subcommand_from install" -s h -l help -d 'Print help'
complete -c bowline -n "__fish_bowline_using_subcommand terraform; and __fish_seen_subcommand_from help" -f -a "install" -d 'Install the provider for this user, so that `init` finds it offline'
complete -c bowline -n "__fish_bowline_using_subcommand terraform; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c bowline -n "__fish_bowline_using_subcommand completions" -s h -l help -d 'Print help'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "bootstrap" -d 'Tie a cluster to a Git repository, or bring it up to date'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "status" -d 'Compare host, Git and cluster, and change nothing'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "rotate-key" -d 'Replace the cluster\'s deploy key or deploy token, without a gap'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "uninstall" -d 'Remove Flux and revoke its key; workloads and Git stay'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "render" -d 'Print Flux\'s manifests; needs no cluster and no host'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "config" -d 'Print the cluster\'s settings as a config file'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "publish" -d 'Push a checkout\'s commit to a registry, for clusters that sync from there'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "terraform" -d 'Use Bowline as a Terraform or OpenTofu provider'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "completions" -d 'Print completions for a shell'
complete -c bowline -n "__fish_bowline_using_subcommand help; and not __fish_seen_subcommand_from bootstrap status rotate-key uninstall render config publish terraform completions help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c bowline -n "__fish_bowline_using_subcommand help; and __fish_seen_subcommand_from terraform" -f -a "install" -d 'Install the provider for this user, so that `init` finds it offline'
