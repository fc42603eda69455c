# Usage: ruby damage.rb DAMAGE...
# Calls those methods of vandal.c.
require "./vandal.so"

def harm(damages)
  damages.each do |damage|
    __send__(damage)
  end
end

puts "ready"
$stdout.flush
$stdin.read
harm(ARGV)
