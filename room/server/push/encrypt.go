package push

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	authBytes  = 16
	saltBytes  = 16
	recordSize = 4096
	// paddedBytes is the length of every plaintext, so that a service cannot tell
	// one kind of message from another. Firefox on Android takes about 3,000.
	paddedBytes = 1024
	lastRecord  = 2 // the delimiter before the padding
)

// seal encrypts a message for one browser.
func seal(to Keys, message []byte) ([]byte, error) {
	if len(message) >= paddedBytes {
		return nil, fmt.Errorf("a message of %d bytes is too long", len(message))
	}
	own, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	salt := make([]byte, saltBytes)
	rand.Read(salt)
	return encrypt(to, own, salt, message, paddedBytes-1-len(message))
}

// encrypt makes the one aes128gcm record of RFC 8291, section 3.4.
func encrypt(to Keys, own *ecdh.PrivateKey, salt, message []byte, padding int) ([]byte, error) {
	theirs, err := ecdh.P256().NewPublicKey(to.P256dh)
	if err != nil {
		return nil, err
	}
	shared, err := own.ECDH(theirs)
	if err != nil {
		return nil, err
	}
	public := own.PublicKey().Bytes()
	// With these lengths, none of the next five calls can fail.
	secret, _ := hkdf.Key(sha256.New, shared, to.Auth, "WebPush: info\x00"+string(to.P256dh)+string(public), 32)
	key, _ := hkdf.Key(sha256.New, secret, salt, "Content-Encoding: aes128gcm\x00", 16)
	nonce, _ := hkdf.Key(sha256.New, secret, salt, "Content-Encoding: nonce\x00", 12)
	block, _ := aes.NewCipher(key)
	gcm, _ := cipher.NewGCM(block)

	header := slices.Concat(salt, binary.BigEndian.AppendUint32(nil, recordSize), []byte{byte(len(public))}, public)
	return gcm.Seal(header, nonce, slices.Concat(message, []byte{lastRecord}, make([]byte, padding)), nil), nil
}
