//! A connection for protocols of lines. Clients share the cores with their servers, so all are this thin.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

pub struct Wire {
    stream: BufReader<TcpStream>,
    /// What `send` will write, in one piece.
    pub out: Vec<u8>,
    read: Vec<u8>,
}

impl Wire {
    pub fn to(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream: BufReader::with_capacity(1 << 16, stream),
            out: Vec::new(),
            read: Vec::new(),
        }
    }

    pub fn push(&mut self, parts: &[&str]) {
        parts
            .iter()
            .for_each(|part| self.out.extend_from_slice(part.as_bytes()));
    }

    pub fn send(&mut self) {
        self.stream.get_mut().write_all(&self.out).unwrap();
        self.out.clear();
    }

    pub fn line(&mut self) -> &str {
        self.read.clear();
        assert_ne!(
            self.stream.read_until(b'\n', &mut self.read).unwrap(),
            0,
            "the server hung up"
        );
        str::from_utf8(&self.read).unwrap().trim_end()
    }

    pub fn text(&mut self, length: usize) -> &str {
        self.read.resize(length, 0);
        self.stream.read_exact(&mut self.read).unwrap();
        str::from_utf8(&self.read).unwrap()
    }
}
