//! This host's IPv4 TCP sockets, as the kernel's `sock_diag` shows them to any user.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
const ESTABLISHED: u8 = 1;
const LISTENING: u8 = 10;
/// The lengths of `nlmsghdr` and `inet_diag_msg`.
const HEADER: usize = 16;
const BODY: usize = 72;
/// The offset of `tcpi_bytes_received` in `tcp_info`.
const BYTES_RECEIVED: usize = 128;
/// The most that the kernel puts in one reply.
const REPLY_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Socket {
    pub local: SocketAddrV4,
    pub remote: SocketAddrV4,
    pub inode: u64,
    /// All the bytes that have arrived.
    pub received: u64,
    /// Those of them that its process has yet to read.
    pub unread: u32,
}

#[derive(Debug)]
pub(super) struct Sockets {
    netlink: OwnedFd,
    reply: Vec<u8>,
}

impl Sockets {
    pub(super) fn open() -> io::Result<Self> {
        let netlink = rustix::net::socket_with(
            AddressFamily::NETLINK,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC,
            Some(netlink::SOCK_DIAG),
        )?;
        Ok(Self { netlink, reply: vec![0; REPLY_BYTES] })
    }

    pub(super) fn listening_on(&mut self, port: u16) -> io::Result<Vec<Socket>> {
        self.ask(libc::NLM_F_DUMP, LISTENING, any(port), any(0))
    }

    pub(super) fn connected_to(&mut self, port: u16) -> io::Result<Vec<Socket>> {
        self.ask(libc::NLM_F_DUMP, ESTABLISHED, any(0), any(port))
    }

    /// The present state of a connection, or `None` if it is closed.
    pub(super) fn again(&mut self, socket: &Socket) -> io::Result<Option<Socket>> {
        match self.ask(0, ESTABLISHED, socket.local, socket.remote) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => Ok(found?.into_iter().find(|found| found.inode == socket.inode)),
        }
    }

    fn ask(
        &mut self,
        flags: i32,
        state: u8,
        local: SocketAddrV4,
        remote: SocketAddrV4,
    ) -> io::Result<Vec<Socket>> {
        let request = request(flags, state, local, remote);
        rustix::net::send(&self.netlink, &request, SendFlags::empty())?;
        let mut found = Vec::new();
        loop {
            let (length, _) = rustix::io::retry_on_intr(|| {
                rustix::net::recv(&self.netlink, &mut self.reply[..], RecvFlags::empty())
            })?;
            let mut rest = &self.reply[..length];
            while !rest.is_empty() {
                let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
                let body = rest.get(HEADER..length).ok_or(io::ErrorKind::InvalidData)?;
                match i32::from(u16::from_ne_bytes(field(rest, 4)?)) {
                    libc::NLMSG_DONE | libc::NLMSG_ERROR => {
                        return match i32::from_ne_bytes(field(body, 0)?) {
                            0 => Ok(found),
                            errno => Err(io::Error::from_raw_os_error(-errno)),
                        };
                    }
                    _ if body.get(1) == Some(&state) => found.push(parse(body)?),
                    _ => {}
                }
                rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            }
            if flags != libc::NLM_F_DUMP {
                return Ok(found);
            }
        }
    }
}

fn any(port: u16) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port)
}

/// An `inet_diag_req_v2` that asks for `tcp_info` too.
fn request(flags: i32, state: u8, local: SocketAddrV4, remote: SocketAddrV4) -> Vec<u8> {
    let (no_ipv6, any_interface, no_cookie) = ([0; 12], [0; 4], [0xff; 8]);
    let body = [
        &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 1 << (INET_DIAG_INFO - 1), 0][..],
        &(1_u32 << state).to_ne_bytes(),
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &local.ip().octets(),
        &no_ipv6,
        &remote.ip().octets(),
        &no_ipv6,
        &any_interface,
        &no_cookie,
    ]
    .concat();
    let (length, flags) = ((HEADER + body.len()) as u32, (libc::NLM_F_REQUEST | flags) as u16);
    let (kind, sequence_and_sender) = (SOCK_DIAG_BY_FAMILY.to_ne_bytes(), [0; 8]);
    [&length.to_ne_bytes()[..], &kind, &flags.to_ne_bytes(), &sequence_and_sender, &body].concat()
}

/// An `inet_diag_msg` and its attributes.
fn parse(body: &[u8]) -> io::Result<Socket> {
    let address = |ip, port| {
        let (ip, port) = (field::<4>(body, ip)?, field(body, port)?);
        io::Result::Ok(SocketAddrV4::new(ip.into(), u16::from_be_bytes(port)))
    };
    let mut at = BODY;
    while u16::from_ne_bytes(field(body, at + 2)?) != INET_DIAG_INFO {
        at += usize::from(u16::from_ne_bytes(field(body, at)?)).max(4).next_multiple_of(4);
    }
    Ok(Socket {
        local: address(8, 4)?,
        remote: address(24, 6)?,
        unread: u32::from_ne_bytes(field(body, 56)?),
        inode: u32::from_ne_bytes(field(body, 68)?).into(),
        received: u64::from_ne_bytes(field(body, at + 4 + BYTES_RECEIVED)?),
    })
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> io::Result<[u8; N]> {
    let found = bytes.get(at..).and_then(<[u8]>::first_chunk);
    Ok(*found.ok_or(io::ErrorKind::InvalidData)?)
}
