# Runs in the tests' container, and forwards ports of localhost to services. Its arguments are PORT HOST PORT, repeated.
# It is in Perl because every image that is based on Debian or Ubuntu has that.
use strict;
use IO::Select;
use IO::Socket::IP;
use Socket qw(IPPROTO_TCP TCP_NODELAY);

$SIG{CHLD} = "IGNORE";
my $listeners = IO::Select->new;
my %target;
while (my ($port, @service) = splice @ARGV, 0, 3) {
    for my $address ("127.0.0.1", "::1") {
        my $listener = IO::Socket::IP->new(LocalHost => $address, LocalPort => $port, Listen => 1024) or next;
        $listeners->add($listener);
        $target{$listener} = join ":", @service;
    }
}
syswrite STDOUT, "listening\n";

while ($listeners->count) {
    for my $listener ($listeners->can_read) {
        my $client = $listener->accept or next;
        next if fork // 1;
        my $service = IO::Socket::IP->new($target{$listener}) or exit;
        my ($from, $to) = (fork // exit) ? ($client, $service) : ($service, $client);
        $to->setsockopt(IPPROTO_TCP, TCP_NODELAY, 1);
        while (sysread $from, my $data, 65536) {
            print {$to} $data or last;
        }
        $to->shutdown(1);
        exit;
    }
}
